"""`emu tune`: searches for better ECN thresholds."""
