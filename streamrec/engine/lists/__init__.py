"""Turning ranked tracks into the list of a reply."""
