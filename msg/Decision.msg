# The planner's choice for one robot, and the rewards behind it.
# Sent after every intensity, and repeated five times a second as a sign of life.

uint8 PAUSED=0   # driving has not been asked for; the goal is only an intention
uint8 HELD=1     # driving has been asked for, but is not safe now; status says why
uint8 DRIVING=2

std_msgs/Header header  # the stamp of the intensity it was made from, and the map frame
uint64 epoch            # changes when the planner is restarted
uint8 state
string status           # for people

bool has_goal           # false: stand still
float64[3] goal         # x, y, yaw
bool has_start          # false: the robot's pose is unknown
float64[3] start        # the robot's x, y, yaw; the straight line from here to the goal is clear

float64[] candidates    # x, y, yaw of each
float64[] rewards       # one for each candidate; -inf where it is not allowed
