"""Past runs: all SQL, comparison and cause."""
