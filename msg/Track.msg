# One estimated target, in the frame of the message that holds it.

int64 id
float64 existence               # probability that the target is there
geometry_msgs/Point position    # m
geometry_msgs/Vector3 velocity  # m/s
float64[4] position_covariance  # m^2: xx, xy, yx, yy
float64[] state                 # in the motion model's terms; starts with x and y
float64[] covariance            # of state, row by row
