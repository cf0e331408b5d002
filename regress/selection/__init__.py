"""Choosing among models: `split`, `compare`, `cross_validate` and `step`."""
