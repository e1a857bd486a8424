"""Several cameras on one model, and telling other programs what they see. Start reading at `service.py`."""
