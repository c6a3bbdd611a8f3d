"""`emu sweep`: runs a grid of settings."""
