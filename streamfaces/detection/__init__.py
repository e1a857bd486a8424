"""Finding faces, their landmarks and their quality, and cutting them out."""
