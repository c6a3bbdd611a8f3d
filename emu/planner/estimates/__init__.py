"""Figures that follow from a Plan without running it: ideal completion times, and the load that it offers."""
