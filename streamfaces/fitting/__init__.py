"""Learning a basis from inputs of any size, and writing their coefficients."""
