"""Text to syntax tree to terms. Knows no data."""
