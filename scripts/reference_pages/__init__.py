"""The generators behind scripts/reference: one module per file that it writes."""
