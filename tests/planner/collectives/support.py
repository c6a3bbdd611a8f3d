"""A small training job, whose figures are easy to work out by hand."""

MODEL = {"parameters": "8M", "layers": 8, "hidden": 128, "sequence": 500}


def training(hosts=4, model=None, server=None, **keys):
    entry = {"pattern": "training", "model": MODEL | (model or {}), "chunk": "32KiB", **keys}
    fabric = {"hosts_per_leaf": max(hosts, 2), "delay": "100ns"}
    scenario = {"fabric": fabric, "server": {"tflops": 10, **(server or {})}, "nic": {"mtu": 4096, "cc": "none"}}
    return scenario | {"traffic": [entry | {"ranks": hosts}]}
