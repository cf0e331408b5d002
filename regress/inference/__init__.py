"""From a fitted least-squares problem to covariances, tests and influence. It knows no model."""
