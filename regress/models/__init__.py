"""`lm`, `glm`, `ridge` and `lasso`, and what can be asked of their fits."""
