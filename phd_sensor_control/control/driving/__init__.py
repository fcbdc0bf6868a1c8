"""Getting to a goal safely: the follower, the rules on when to drive, and goals for Nav2."""
