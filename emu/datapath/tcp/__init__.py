"""A model of TCP's data transfer, for the sim engine."""
