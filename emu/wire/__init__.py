"""Packets as bytes: frame templates, parsing and captures."""
