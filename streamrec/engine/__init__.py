"""Applying events and answering requests. Nothing here does I/O or reads a clock."""
