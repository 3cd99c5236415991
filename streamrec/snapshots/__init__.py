"""The snapshot file, where it is kept, and when it is written."""
