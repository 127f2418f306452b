"""A stored result, its replay and its statistics."""
