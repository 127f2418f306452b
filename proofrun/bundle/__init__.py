"""The bundle: its models, its bytes, and the replay that recomputes it."""
