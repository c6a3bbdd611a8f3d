"""Time, events, packets and seeded randomness. No I/O."""
