"""Congestion control: the `Controller` class in `base`, one module per algorithm, and their `registry`."""
