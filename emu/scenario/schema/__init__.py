"""The keys of a scenario, with their types and defaults. Those of `traffic` are in `emu.scenario.patterns`.

Once validated, times are picoseconds, sizes are bytes and rates are bits per second. Each class's docstring describes
its keys, and scripts/reference turns these into the reference page and the JSON Schema.
"""
