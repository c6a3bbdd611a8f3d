"""The engine whose switches are Linux: network namespaces, qdiscs and a tc-BPF program.

engine.py checks the machine (preflight/) and starts a worker in new namespaces (isolation.py, worker.py). The worker
builds the fabric (setup/), loads the switch program (bpf/), and runs the NICs against a dilated clock (driver/, tcp/).
"""
