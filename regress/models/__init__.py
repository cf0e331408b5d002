"""One estimator to a file or folder, the `Fit` that users hold, and saving."""
