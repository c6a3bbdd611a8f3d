"""Congestion control: the `Controller` class, and one file per algorithm."""
