# The detections that the filter took from one sensor message, and where it placed the sensor.

std_msgs/Header header  # the scan's stamp, and the map frame
uint32 robot            # counted from 0
string sensor           # its name in the configuration
uint32 unit             # index into the sensor's topics
float64[3] pose         # the sensor's x, y, yaw
float64[] ranges        # m, as measured
float64[] bearings      # rad, from the sensor's yaw; empty for a range-only sensor
