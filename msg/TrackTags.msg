# Which radio tag each track is. Sent with every Tracks message in which a track has a tag.

std_msgs/Header header  # the same as that of the Tracks message
int64[] ids             # of the tracks that have a tag
string[] tags           # one for each id
