"""The files: models and recordings."""
