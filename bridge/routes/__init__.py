"""How a case reaches the workflow and becomes an observation."""
