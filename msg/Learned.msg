# The sensors' settings as the filter has learned them. Sent just before each Intensity.

std_msgs/Header header  # the same as that of the Intensity
string[] keys           # such as sensors.radio.range_std
float64[] values        # one for each key, in the setting's unit
