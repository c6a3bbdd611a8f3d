"""Checks before a run: what the machine offers, and how slowly the run must go on it."""
