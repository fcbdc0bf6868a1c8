"""The next few seconds of a robot that drives among moving targets."""
