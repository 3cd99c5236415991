"""A worker's HTTP side."""
