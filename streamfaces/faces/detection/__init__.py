"""The two face detectors, and the search that either is used for."""
