"""NVIDIA ConnectX NICs."""
