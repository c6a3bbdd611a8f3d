"""Everything that runs for each packet. It is compiled, and does no I/O."""
