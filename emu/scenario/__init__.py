"""Reads and checks a scenario file, with its variants, `--set` values and plugins."""
