"""The engine whose switches are Linux: namespaces, qdiscs and a tc-BPF program."""
