"""Reads recordings of an agent at work, whatever their format, into one plain model."""
