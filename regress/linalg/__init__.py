"""Arrays only: the triangular factor that merges over blocks, and the solvers on it."""
