"""Streaming face recognition with incremental PCA and mini-batch FastICA."""
