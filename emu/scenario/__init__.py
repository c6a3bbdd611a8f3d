"""From a scenario file to the Plan that an engine follows."""
