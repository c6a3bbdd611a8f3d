"""The tables, plots and pages of `emu check`, `emu sweep` and `emu tune`."""
