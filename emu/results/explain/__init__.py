"""The sentences that explain a result."""
