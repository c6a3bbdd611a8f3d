"""The keys of a stored result, each defined once. Scenarios refer to them, so they lie below `scenario`."""
