"""Packets as bytes: building frames, parsing them, and capture files.

- `crafting` makes a RoCE or PFC frame with scapy, and `frame_builder` patches such frames for each packet.
- `tcp` makes the frames of emu's TCP model.
- `headers` has the fields' offsets, the ICRC and the IP checksum, and parses emu's own frames.
- `addresses` gives hosts and ports their IP and MAC addresses.
- `capture` writes a run's capture, in the format of `pcapng`. `capture_reader` reads anyone's.
"""
