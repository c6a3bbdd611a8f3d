"""The engine whose switches are a model in virtual time. No I/O."""
