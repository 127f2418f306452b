"""The community registry: results keyed by digest, and the reviews that let their tiers show."""
