"""Computes a result's figures from a Recording, in the same way for both engines."""
