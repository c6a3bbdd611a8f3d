name: gpu-pod
description: >
  A cluster of 256 NICs at 400 Gb/s on 30 m cables, with 16 queue pairs to each peer. Every NIC sends to one other NIC,
  as in one step of a ring all-reduce. Meanwhile, eight NICs also send an incast to one receiver. DCQCN slows a NIC
  sooner if its 16 queue pairs share one rate limiter. Use this scenario with `emu check` and your own --switch-config.
  Its buffer, cell size and thresholds are round figures for a 51.2 Tb/s switch, and not those of any product.
fabric:
  leaves: 8
  spines: 4
  parallel_links: 8
  hosts_per_leaf: 32
  rate: 400Gbps
  cable: 30m
switch:
  buffer: 160MB
  cell: 192
  ports: 128
  ecn: {kmin: 400KB, kmax: 1600KB, pmax: 20%}
  pfc: {alpha: 0.125, headroom: auto}
nic:
  mtu: 4096
  timeout: 16ms
traffic:
  - {pattern: incast, name: gather, from: [h2, h33, h65, h97, h129, h161, h193, h225], to: h1, qps: 16, size: 8MB}
  - {pattern: permutation, qps: 16, size: 8MB}
expect: [drops == 0]
variants:
  per-destination: {nic.rate_limiter: destination}
  per-qp: {nic.rate_limiter: qp}
