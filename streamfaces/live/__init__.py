"""Labelling streams of frames, learning from them, and enrolling people out of them."""
