"""The vendor-neutral model of a configuration, and the parsing that readers share."""
