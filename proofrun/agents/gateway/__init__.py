"""Passes an agent's model requests on, holds the real key, and notes what was asked for. See docs/isolation.md."""
