"""Where to go next: candidates, rewards, policies and the goal follower."""
