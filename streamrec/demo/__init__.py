"""A simulated music service, and the tour that `streamrec demo` gives of it."""
