"""From sensor messages to scans, with no ROS."""
