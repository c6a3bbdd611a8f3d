"""The traffic by which check and tune judge settings, and the comparison of its figures."""
