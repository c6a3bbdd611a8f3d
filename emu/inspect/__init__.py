"""`emu inspect`: decodes a packet capture, and counts its RoCE flows and PFC pause frames."""
