"""The keys of a stored result."""
