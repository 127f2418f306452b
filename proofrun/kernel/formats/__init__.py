"""Strict readers of JSON and TOML, and canonical JSON."""
