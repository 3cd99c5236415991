"""Scoring recommenders on a log: start at `prequential.py`."""
