"""The workloads with which check and tune test a configuration, and the comparison of their metrics."""
