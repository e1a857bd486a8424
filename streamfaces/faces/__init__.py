"""Finding, aligning, judging and describing a face. Nothing here knows who anybody is."""
