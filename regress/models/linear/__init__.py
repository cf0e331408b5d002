"""`lm`: least squares, perhaps with absorbed effects or instruments."""
