"""The Linux commands that configure both switches and NICs: `tc`, `dcb`, `mlnx_qos`, `ip link` and `ethtool`."""
