"""The numbered checks, the reader's policy and the tier."""
