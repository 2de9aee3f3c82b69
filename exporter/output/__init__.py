"""Names the files, builds the index and commits a folder as a whole."""
