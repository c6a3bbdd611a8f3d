name: pause-3to1
description: >
  Three workers push gradients to a parameter server at 42 Gb/s each, with ECN and PFC on. With XOFF well above the
  marking thresholds, DCQCN slows them and nobody is paused. With XOFF at 30 KB a port, the queue never reaches Kmin,
  and pauses do the work for ever. That pause time is 1 - 33.3 / 42, so it depends on the workers' `rate`.
duration: 12ms
warmup: 4ms
fabric:
  leaves: 1
  spines: 0
  hosts_per_leaf: 4
  rate: 100Gbps
switch:
  ecn: {kmin: 120KB, kmax: 400KB, pmax: 20%}
traffic:
  - {pattern: incast, name: worker, from: h1..h3, to: h4, rate: 42Gbps}
expect: [drops == 0, utilization >= 0.95]
variants:
  tuned:
    switch.pfc: {xoff: 1MB}
    expect: [pause_fraction < 1%]
  shallow:
    switch.pfc: {xoff: 30KB}
    duration: 4ms
    warmup: 1ms
    expect: [15% <= pause_fraction <= 30%, ce_marks == 0]
