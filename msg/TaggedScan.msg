# A RangeScan in which each range says which target answered. The simulator sends it.

std_msgs/Header header  # when the sensor looked, and the sensor's frame
float64[] ranges        # m
float64[] bearings      # rad, as in RangeScan
string[] tags           # one for each range
