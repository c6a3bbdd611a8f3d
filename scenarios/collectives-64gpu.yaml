name: collectives-64gpu
description: >
  Four collectives of 128 MiB on 8 servers of 8 GPUs. Each GPU has a 400 Gb/s NIC. The fabric is non-blocking, and GPUs
  that have the same position in each server share a leaf. One input, `step_overhead`, was fitted so that all-reduce
  matches the figures that Signal65 published. All-gather and reduce-scatter are each half of an all-reduce, so they
  match for the same reason. Only all-to-all is an independent test. Its result depends on the ECN thresholds, as `--set
  switch.ecn.kmin=100KB --set switch.ecn.kmax=400KB` shows.
fabric:
  leaves: 8
  spines: 4
  parallel_links: 2
  hosts_per_leaf: 8
  cabling: rail
  rate: 400Gbps
  cable: 10m
server:
  gpus: 8
  step_overhead: 7us
switch:
  buffer: 64MB
  ecn: {kmin: 400KB, kmax: 1600KB, pmax: 20%}
nic:
  mtu: 4096
  timeout: 16ms
traffic:
  - {pattern: all_reduce, size: 128MiB, channels: 8}
expect: [drops == 0]
published:
  - {what: Bus GB/s on two NIC models, figure: busbw_gbytes_s, source: "Signal65, June 2025", theirs: 219 and 237}
variants:
  all_reduce:
    expect: [175 <= busbw_gbytes_s <= 284]
  alltoall:
    traffic.0.pattern: alltoall
    traffic.0.channels: 2  # as many as NCCL gives each peer across the network
    published.0.theirs: 39 and 49
    expect: [31.2 <= busbw_gbytes_s <= 58.8]
  all_gather:
    traffic.0.pattern: all_gather
    published.0.theirs: 209 and 203
    expect: [163 <= busbw_gbytes_s <= 250]
  reduce_scatter:
    traffic.0.pattern: reduce_scatter
    published.0.theirs: 233 and 229
    expect: [184 <= busbw_gbytes_s <= 279]
