"""Reading and writing files: one place for encodings, limits, canonical JSON and error messages."""
