"""Applies imported configurations to a scenario, port by port."""
