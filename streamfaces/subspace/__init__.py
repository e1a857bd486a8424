"""Component analysis as functions over immutable values, on NumPy and SciPy alone."""
