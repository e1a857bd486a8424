"""What the machine provides: files, locks, threads and the log. Nothing here knows about faces."""
