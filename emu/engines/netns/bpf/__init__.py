"""The BPF switch program, and the code that loads it and fills its maps."""
