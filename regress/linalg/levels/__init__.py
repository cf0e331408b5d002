"""Least squares on absorbed effects, solved among their levels and not among the rows."""
