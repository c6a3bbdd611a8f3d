name: tcp-and-roce
description: >
  RoCE and TCP share a link, in one queue and in separate queues. Each has two connections. In one deep queue, TCP gets
  very little: a mark halves its window, which regains only one segment in each round trip, while DCQCN recovers on a
  timer. In separate queues, each gets the share that its scheduler weight gives it. The depth matters: with marking
  from 20KB to 80KB, TCP is not starved in one queue.
duration: 14ms
warmup: 6ms
fabric:
  hosts_per_leaf: 3
  rate: 25Gbps
switch:
  ecn: {kmin: 400KB, kmax: 1600KB, pmax: 20%}
  lossy_alpha: 0.01       # a queue without PFC holds about 160KB
traffic:
  - {pattern: flow, name: roce, from: h1, to: h3, qps: 2}
  # Reno, because the kernel's CUBIC keeps wall time, which netns cannot slow down.
  - {pattern: flow, name: tcp, from: h2, to: h3, qps: 2, transport: tcp, cc: reno}
expect:
  - flows.roce.retransmits == 0
  - ports.leaf1>h3.utilization > 95%
variants:
  one-queue:
    traffic.1.dscp: 26
    expect:
      - flows.tcp.share < 20%
      - drops == 0
  separate-queues:
    switch.scheduler.weights: {3: 70, 0: 30}
    expect:
      - flows.roce.share == 70% +- 5%
      - flows.tcp.share == 30% +- 5%
