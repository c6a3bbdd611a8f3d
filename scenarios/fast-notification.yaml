name: fast-notification
description: >
  Three ways to tell senders about a queue, and how soon each works. Three senders overload an uplink, which marks every
  packet above 200 KB. A packet that is marked on arrival must wait in that whole queue. A packet that is marked on
  departure has done its waiting, but must still reach the receiver before a CNP can return. A CNP that the switch sends
  itself goes straight to the sender. The differences depend on Kmin, and on the distance to the receiver.
duration: 400us
fabric:
  leaves: 2
  spines: 1
  hosts_per_leaf: [3, 1]
  rate: 100Gbps
  delay: 1us
switch:
  ecn: {kmin: 200KB, kmax: 200KB, pmax: 100%}
traffic:
  - {pattern: incast, from: h1..h3, to: h4}
expect: [drops == 0]
variants:
  enqueue:
    switch.ecn.mark_at: enqueue
    expect: [notification_us > 16us]  # the time that 200 KB takes at 100 Gb/s
  dequeue:
    switch.ecn.mark_at: dequeue
    expect: [notification_us < variants.enqueue.notification_us, queue_p99_bytes < variants.enqueue.queue_p99_bytes]
  switch-cnp:
    switch.ecn.notify: switch
    expect: [notification_us < variants.dequeue.notification_us, queue_p99_bytes < variants.dequeue.queue_p99_bytes]
