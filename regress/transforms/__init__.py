"""The functions and operators inside a formula, and what they learn from the training rows."""
