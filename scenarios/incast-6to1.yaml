name: incast-6to1
description: >
  Six senders, one receiver: five arrive through the spine and one sits beside the receiver. ECN with DCQCN shares the
  link per flow. PFC alone shares it per ingress port, and a buffer in two slices shares it per slice, so both give the
  near sender half. The 50% / 10% split depends on the 1-to-5 placement, and in `sliced` on `slice_of`.
duration: 8ms
warmup: 4ms
fabric:
  leaves: 2
  spines: 1
  hosts_per_leaf: [5, 2]
  rate: 100Gbps
  delay: 1us
switch:
  buffer: 16MB
  ecn: {kmin: 100KB, kmax: 400KB, pmax: 20%}
  pfc: {alpha: 0.125, headroom: auto}
nic:
  cc: {name: dcqcn, profile: connectx}
traffic:
  - {pattern: incast, name: far, from: h1..h5, to: h7}
  - {pattern: flow, name: near-h6, from: h6, to: h7}
expect: [drops == 0]
variants:
  ecn-pfc:
    expect:
      - flows.*.share == 16.7% +- 3%
      - jain >= 0.98
      - utilization >= 0.95
  pfc-only:
    switch.ecn: off
    duration: 3ms
    warmup: 1.5ms
    expect:
      - flows.near-h6.share == 50% +- 3%
      - flows.far-*.share == 10% +- 1.5%
  sliced:
    switch.profile: sliced
    switch.slice_of: {h1..h5: 1, spine1: 1, h6: 2}
    expect:
      - flows.near-h6.share == 50% +- 3%
      - flows.far-*.share == 10% +- 2.5%
