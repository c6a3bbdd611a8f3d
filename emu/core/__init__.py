"""Time, the event queue, random numbers, the packet record and protocol constants. No I/O."""
