"""Pooling the recommenders' tracks, ranking them, and training the ranker."""
