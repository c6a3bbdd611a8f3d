name: adaptive-routing
description: >
  ECMP, packet spraying and adaptive routing, for 32 hosts that each send to one host on the other leaf. There are as
  many uplinks as flows, but ECMP's hash puts some flows on the same uplink and leaves other uplinks idle. Spraying and
  adaptive routing use all uplinks, but need NICs that accept packets out of order. Add `--set nic.recovery=go-back-n`
  to see what happens with NICs that discard such packets.
duration: 3ms
warmup: 1500us
fabric:
  leaves: 2
  spines: 16
  hosts_per_leaf: 16
  rate: 400Gbps
  cable: 30m
switch:
  buffer: 64MB
  ecn: {kmin: 400KB, kmax: 1600KB, pmax: 20%}
nic:
  mtu: 4096
  recovery: out-of-order
traffic:
  - {pattern: permutation, from: h1..h16, to: h17..h32}
  - {pattern: permutation, from: h17..h32, to: h1..h16}
expect: [drops == 0]
variants:
  ecmp:
    expect: [goodput_gbps < 10000]
  spray:
    fabric.routing: spray
    expect: [retransmits == 0, goodput_gbps > variants.ecmp.goodput_gbps]
  adaptive:
    fabric.routing: adaptive
    expect:
      - flows.*.goodput_gbps >= 360
      - goodput_gbps >= 1.25 * variants.ecmp.goodput_gbps
      - retransmits == 0
    published:
      - {what: Goodput over ECMP's, figure: goodput_gbps / variants.ecmp.goodput_gbps, source: NVIDIA, theirs: 1.6}
