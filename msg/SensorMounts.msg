# Where a sensor's units sit on the robot, as found in tf.

string sensor    # its name in the configuration
float64[] poses  # x, y, yaw for each of its topics
