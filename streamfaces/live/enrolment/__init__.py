"""From photos, clips and cameras to a person's samples."""
