"""Turns an engine's Recording into a result: its metrics, explanation and verdicts, and its folder on disk."""
