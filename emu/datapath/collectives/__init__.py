"""Runs collectives: ranks, their chunks, and the servers that they are in."""
