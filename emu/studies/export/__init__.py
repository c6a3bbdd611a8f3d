"""`emu export`: writes thresholds as switch configuration."""
