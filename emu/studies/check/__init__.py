"""`emu check`: checks a configuration, first with formulas and then by running experiments."""
