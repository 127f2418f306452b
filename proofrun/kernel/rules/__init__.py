"""What a tool policy decides about a call."""
