name: pause-storm
description: >
  A faulty NIC sends pause frames without end, with and without a PFC watchdog. The NIC of h3 starts pausing at 200 us.
  The pauses spread back through the spine, and stop the flow `bystander`, which does not go to h3. A watchdog on the
  host-facing ports drops the traffic for h3, and the bystander recovers. The watchdog's timers are 400 us here, where a
  real switch would use about 200 ms.
duration: 2ms
warmup: 1ms
fabric:
  leaves: 2
  spines: 1
  hosts_per_leaf: 2
  rate: 100Gbps
switch:
  pfc: {xoff: 200KB}
traffic:
  - {name: to-h3, from: h1, to: h3, rate: 40Gbps}
  - {name: bystander, from: h2, to: h4, rate: 40Gbps}
faults:
  - {kind: pause_storm, host: h3, start: 200us}
variants:
  storm:
    expect: [flows.bystander.goodput_gbps == 0, drops == 0]
  watchdog:
    overrides:
      - {where: leaf>host, switch.pfc.watchdog: {detect: 400us, restore: 400us}}
    expect: [flows.bystander.goodput_gbps > 30, watchdog_trips > 0]
