"""Studies made of many runs: check, sweep and tune, and the export of what they found."""
