"""Studies, which are made of many runs: check, sweep and tune, and the export of the thresholds that they find."""
