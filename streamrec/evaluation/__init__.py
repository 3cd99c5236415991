"""Scoring recommenders on a log: each is asked about an event just before it learns it."""
