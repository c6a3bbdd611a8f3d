"""Parsing that the readers share: the configuration tree, JSON, shell scripts and terminal sessions."""
