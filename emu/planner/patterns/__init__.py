"""Traffic patterns: each turns one traffic entry into flows."""
