"""Other people's HDF5 files, read block by block."""
