# What one scan of a lidar or sonar shows of the space round the robot: the follower's input.

std_msgs/Header header  # the scan's stamp, and the map frame
string sensor           # its name in the configuration
uint32 unit             # index into the sensor's topics
float64[3] pose         # the sensor's x, y, yaw in the map
float64[3] mount        # the same on the robot

float64 start           # rad from the sensor's yaw to the first beam's clockwise edge
float64 width           # rad, of one beam
float64 min_range       # m
float64 max_range       # m
bool keeps_to_rep_117   # true: "no return" says that nothing is nearer than min_range, either

# For each beam, anticlockwise, the metres to its return. +inf: no return. -inf: something is
# nearer than min_range. NaN: no return, from a beam that has not shown that it works.
# 0: the beam says nothing, as where it ends on the robot.
float64[] depths

float64[] obstacles     # m in the map: every return's x, then every y
