"""Levels, contrasts and layout make a `Design`, and `prepare` learns it as `ModelData`."""
