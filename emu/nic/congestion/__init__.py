"""Congestion control, one file per algorithm."""
