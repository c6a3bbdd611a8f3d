"""Runs a student's Python controller in a sandboxed process."""
