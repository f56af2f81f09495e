"""A run becomes something to read. Reports never query or rescore."""
