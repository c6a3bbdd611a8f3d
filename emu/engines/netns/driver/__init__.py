"""The process that runs the NICs against the wall clock, and sends and receives their frames."""
