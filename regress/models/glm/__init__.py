"""Generalised linear models: their families, the search for the maximum, and the fit."""
