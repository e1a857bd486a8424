"""The ways to describe an aligned face as a row of numbers."""
