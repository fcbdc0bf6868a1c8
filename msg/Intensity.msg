# Everything the filter knows after a scan: the planner's input.

std_msgs/Header header  # the scan's stamp, and the map frame
uint64 epoch            # changes when the filter is reset or restarted
string filter           # phd, cphd or lmb

uint32 dimension              # states in one particle
float64[] states              # every particle's x, then every y, then each further state
float64[] weights             # one for each particle; they sum to the expected number of targets
int64[] group_sizes           # particles come in consecutive groups, one for each possible target
float64[] count_distribution  # as in Tracks
Track[] tracks

# Expected number of targets not yet detected in each cell, in rows along y. Empty without an area.
float64[] undetected
uint32 undetected_columns
float64[2] undetected_origin   # m, the corner with the lowest x and y
float64 undetected_resolution  # m
float64 undetected_ceiling     # the value of a cell that was never looked at

builtin_interfaces/Time[] last_scans  # for each robot, when its quietest sensor was last used
SensorMounts[] mounts
