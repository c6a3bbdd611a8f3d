"""Linux's `tc` and `dcb`, as on a Spectrum switch under mlxsw."""
