"""Turns a Scenario into a Plan. Start at build.py, which calls each step in order."""
