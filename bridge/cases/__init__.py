"""Rows from any source become cases, through one column reader."""
