"""`emu check`: judges a configuration by formula and by experiment."""
