"""Comparing methods on labelled faces, and drawing what a model has learned."""
