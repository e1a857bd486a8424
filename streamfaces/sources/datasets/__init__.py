"""Other people's HDF5 files, NumPy files and archives, read block by block. Start reading at `reader.py`."""
