"""Starts a Plan's connections and faults, and hands their messages to the NICs."""
