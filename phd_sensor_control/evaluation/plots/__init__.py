"""Pictures of runs and experiments. They need no display, and leave pyplot alone."""
