# Scenario format 1, with most of its keys. Every later release must read this file as it is.
format: 1
name: format-1
description: A sample.
duration: 400us
warmup: 100us
seed: 7
fabric:
  leaves: 2
  spines: 2
  hosts_per_leaf: [3, 2]
  rate: 100Gbps
  uplink_rate: 200Gbps
  parallel_links: 2
  cable: 30m
  routing: ecmp
  overlay: vxlan
  vxlan: {vni: 42, outer_dscp: inherit}
  per_link: [{between: [leaf1, spine2], rate: 50Gbps, delay: 2us, loss: 0.01%}]
switch:
  profile: sliced
  buffer: 8MiB
  slice_of: {h1: 2}
  lossy_alpha: 1/2
  cell: 256
  latency: 400ns
  ecn: {kmin: 50KB, kmax: 200KB, pmax: 10%, mark_at: enqueue}
  pfc: {alpha: 0.25, headroom: auto}
nic:
  mtu: 2048
  ack_every: 8
  dscp: 24
  ack_dscp: 48
  cnp_dscp: 48
  timeout: 100us
  retries: 3
  window: 200KB
  cc: {name: dcqcn, profile: hpcc-ns3, increase_interval: 55us}
overrides:
  - {where: spine, switch.ecn.kmax: 800KB}
  - {where: 200Gbps, switch.pfc.xoff: 100KB}
traffic:
  - {pattern: incast, from: h1..h3, to: h4, qps: 2}
  - {pattern: flow, name: mouse, from: h5, to: h1, size: 10KB, start: 150us, rate: 40Gbps, verb: send, cc: dctcp}
  - {pattern: burst, from: [h4], to: h2, size: 4KB, every: 50us, repeat: 2, dscp: 0, message_size: 1KB}
expect: [flows.mouse.fct_us < 200us]
variants:
  ecn-pfc: {expect: [ce_marks > 0]}
  pfc-only: {switch.ecn: off}
