"""The goals that a robot can choose between, with one source for each way of moving."""
