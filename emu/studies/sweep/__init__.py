"""`emu sweep`: runs a scenario with every combination of some settings."""
