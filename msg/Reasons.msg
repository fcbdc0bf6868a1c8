# Why the planner chose as it did for one robot. Sent just before the Decision with the same stamp.

std_msgs/Header header
string task           # in words
string[] refusals     # one for each of the Decision's candidates; empty where it is allowed
string[] part_names   # what the chosen goal's reward is made of: search, tracking, follow
float64[] parts       # one for each name; they add up to that reward
bool is_following
int64 followed        # the id of the track that it follows
