"""Connections, topics, and reading them without a gap."""
