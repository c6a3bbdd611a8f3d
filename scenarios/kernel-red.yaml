name: kernel-red
description: >
  Linux's RED qdisc compared with a switch's ECN marker, at the same Kmin, Kmax and Pmax. RED marks on arrival and by an
  average queue depth, so an incast's queue grows further before the senders slow down. In the `steady` variants, fixed
  windows hold the queue halfway between Kmin and Kmax, and RED marks nearly twice as many packets. The `red` variants
  need netns, and a kernel with RED.
duration: 1ms
fabric:
  hosts_per_leaf: 4
  rate: 100Gbps
  delay: 1us
switch:
  ecn: {kmin: 100KB, kmax: 400KB, pmax: 20%}
traffic:
  - {pattern: incast, from: h1..h3, to: h4}
expect: [drops == 0]
variants:
  switch:
    switch.ecn.marker: switch
  red:
    switch.ecn.marker: red
    expect:
      - ports.leaf1>h4.queue_max_bytes > 1.5 * variants.switch.ports.leaf1>h4.queue_max_bytes
      - ce_marks > 2 * variants.switch.ce_marks
      - notification_us > variants.switch.notification_us
  switch-steady:
    switch.ecn.marker: switch
    nic: {cc: none, window: 100KB}
    expect: [queue_mean_bytes == 250KB +- 25KB]
  red-steady:
    switch.ecn.marker: red
    nic: {cc: none, window: 100KB}
    expect:
      - queue_mean_bytes == 250KB +- 25KB
      # A chance p of 10% becomes 2p / (1 + p), which is 1.82 times as much.
      - 1.6 * variants.switch-steady.ce_marks < ce_marks < 2 * variants.switch-steady.ce_marks
