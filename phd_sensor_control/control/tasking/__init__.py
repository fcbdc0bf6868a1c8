"""What a robot is asked to do, as weights on the terms of its reward."""
