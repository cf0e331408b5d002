"""Terms and training rows to a frozen design; a design and a block to a model matrix."""
