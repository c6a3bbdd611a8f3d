"""Connections that use the kernel's own TCP."""
