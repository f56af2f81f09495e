"""Pure functions on n8n's workflow JSON."""
