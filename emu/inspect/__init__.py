"""`emu inspect`: decodes a capture, and counts its RoCE flows and pause frames."""
