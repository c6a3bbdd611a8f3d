"""The engines' output: raw counters and samples, as plain data."""
