name: pause-storm
description: >
  From 200 us on, the NIC of h3 sends pauses and never stops. They spread back through the spine, and stop `bystander`,
  which has nothing to do with h3. A watchdog on the ports that face hosts drops h3's traffic instead, and the bystander
  recovers. Its timers are 400 us here, shortened from a real switch's 200 ms.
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
