"""The model file: its format, its migration, and reading and writing it."""
