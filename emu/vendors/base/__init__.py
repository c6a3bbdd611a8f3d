"""The vendor-neutral model of a configuration, and what a vendor must implement."""
