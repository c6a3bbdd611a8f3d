"""The keys of a scenario, with their types and defaults."""
