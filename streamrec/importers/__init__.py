"""Reading users' files as messages."""
