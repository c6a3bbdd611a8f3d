"""The checks that need no run. They are calculated from the Plan and from the ports of the imported files."""
