"""Dell OS10."""
