# One look by one sensor: unlabelled detections, true and false alike.
# Publish it even when nothing was detected: an empty scan is how a departed target fades.

std_msgs/Header header  # when the sensor looked, and the sensor's frame
float64[] ranges        # m
float64[] bearings      # rad, anticlockwise from the frame's x axis; one for each range, or empty
