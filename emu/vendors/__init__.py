"""Reads switch and NIC configurations, and writes the lines that change them. `registry` lists the vendors."""
