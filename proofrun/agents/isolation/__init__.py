"""Runs the caller's code under bubblewrap. docs/isolation.md says what it can and cannot do there."""
