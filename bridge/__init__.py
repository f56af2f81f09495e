"""Golden Bridge."""
