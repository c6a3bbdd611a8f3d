"""The engines' input: a scenario with every setting resolved, as frozen, plain data."""
