"""Runs a student's controller in a confined process."""
