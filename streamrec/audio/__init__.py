"""Decoding uploads and clips, and running the plugins' analyses on them in child processes."""
