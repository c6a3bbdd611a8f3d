"""From an engine's raw Recording to the stored Result."""
