"""A team with no centre: what peers tell each other, and what each makes of it."""
