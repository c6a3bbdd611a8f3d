"""Computes the values of a result's keys from a Recording, in the same way for both engines. Start at `measure.py`."""
