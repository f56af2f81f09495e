"""What each command does; the only place that joins the parts."""
