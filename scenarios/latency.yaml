name: latency
description: >
  The latency of cut-through and store-and-forward switches. Raw frames of 64 to 9,600 bytes cross 1, 3 and 5 idle
  switches, on cables with no delay. Each cut-through switch adds 200 ns, whatever the frame's size. Each
  store-and-forward switch adds 3 us, and also waits for the whole frame. Both delays are inputs of this scenario, and
  not those of any product. It runs on sim only.
fabric:
  links: [[h1, s1], [h2, s1], [s1, s2], [s2, s3], [h3, s3], [s3, s4], [s4, s5], [h4, s5]]
  rate: 100Gbps
  delay: 0ns
traffic:
  - {pattern: probe, name: 1-hop, from: h1, to: h2, frames: &sizes [64, 256, 1024, 1518, 4096, 9600]}
  - {pattern: probe, name: 3-hops, from: h1, to: h3, frames: *sizes, start: 1ms}
  - {pattern: probe, name: 5-hops, from: h1, to: h4, frames: *sizes, start: 2ms}
expect: [drops == 0]
variants:
  cut-through:
    switch: {forwarding: cut-through, latency: 200ns}
    expect:
      - flows.1-hop-*.latency_us == 200ns +- 1ns
      - flows.3-hops-*.latency_us == 600ns +- 1ns
      - flows.5-hops-*.latency_us == 1us +- 1ns
  store-and-forward:
    switch: {forwarding: store-and-forward, latency: 3us}
    expect:  # each switch adds a frame's time too: 6.7 ns at 64 bytes, and 770 ns at 9,600
      - flows.1-hop-64B.latency_us == 3.007us +- 1ns
      - flows.3-hops-64B.latency_us == 9.02us +- 1ns
      - flows.5-hops-64B.latency_us == 15.034us +- 1ns
      - flows.5-hops-9600B.latency_us == 18.848us +- 1ns
