"""The engine that runs a Plan in virtual time."""
