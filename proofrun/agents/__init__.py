"""Drivers that put an agent to work on one case: Python, any command over MCP, or a model API."""
