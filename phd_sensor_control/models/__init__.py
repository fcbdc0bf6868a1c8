"""How targets move, and what a sensor sees."""
