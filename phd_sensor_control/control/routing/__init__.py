"""Where a robot may go, and by which route."""
