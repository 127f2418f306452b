"""Enforces a tool policy between an MCP client and a stdio server."""
