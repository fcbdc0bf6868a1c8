"""What the tracks teach about each sensor, and the refit of targets that stand still."""
