"""Hands a Plan's messages to NICs. No I/O."""
