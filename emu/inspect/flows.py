"""Counts RoCE frames by flow, and tells a copy from a resend.

A flow is all that one address sends to one queue pair of another. A tap is one place that sees it: an interface and a
vantage. Frames and resends are counted at each tap apart, so a copy at another tap is never a resend. A flow's distinct
packets are the greater of two counts that cannot be too high: what its fullest tap saw, and its different PSNs.
"""

from dataclasses import dataclass, field

from emu.core import roce
from emu.inspect.decoder import Label, Roce
from emu.inspect.observations import Counts, Sampled, Tap, rate_gbps
from emu.inspect.opcodes import MEANINGS, REQUESTS, STREAMS

MOST_FLOWS = 20_000
MOST_TAPS = 100_000
_PAGES_A_GENERATION = 2**16
_PAGE_PSNS = 64
_MOST_THINNING = 1000  # a wider gap is a new connection on the same queue pair number
_MOST_RUNS = len(STREAMS) * MOST_FLOWS + 1
_SEEN, _MARKED = 1, 2
_NAKS_A_GENERATION = 2**14
_RNR_NAK, _NAK = 0b001, 0b011


@dataclass(slots=True)
class Flow:
    first_run: int  # its streams' numbers among those of all flows start here
    addresses: bytes
    qp: int | None
    vni: int | None
    dscp: int | None = None
    taps: list[Tap] = field(default_factory=list)
    seqs: list[int | None] = field(default_factory=lambda: [None] * len(STREAMS))  # each stream's last PSN, unwrapped
    first_request_seq: int = 0
    # These count each PSN once.
    psns: int = 0
    request_psns: int = 0
    marked_psns: int = 0
    psn_bytes: int = 0
    payload_bytes: int = 0

    def distinct(self) -> Counts:
        seen = [tap.counts for tap in self.taps]
        if len(seen) == 1:
            return seen[0]
        # Of equally full taps, one with more "resends" lies after a place where packets changed order.
        fullest = max(seen, key=lambda counts: (counts.roce_frames, -counts.resent_frames))
        cnps = max(counts.cnps for counts in seen)
        return Counts(
            roce_frames=max(fullest.roce_frames, self.psns + cnps),
            roce_bytes=max(fullest.roce_bytes, self.psn_bytes),
            ce_frames=max(self.marked_psns, *(counts.ce_frames for counts in seen)),
            cnps=cnps,
            naks=max(counts.naks for counts in seen),
            rnr_naks=max(counts.rnr_naks for counts in seen),
            resent_frames=fullest.resent_frames,
            overtaken_frames=max(counts.overtaken_frames for counts in seen),
        )

    def missing_requests(self) -> int:
        """Those between its first and its last that no tap saw. ACKs and READs skip PSNs, and so cannot tell."""
        last_seq = self.seqs[REQUESTS]
        if last_seq is None or any(tap.sampled or tap.has_reads for tap in self.taps):
            return 0
        spanned = last_seq - self.first_request_seq + 1
        return max(spanned - self.request_psns, 0) if spanned < _MOST_THINNING * self.request_psns else 0

    def rate_gbps(self) -> float | None:
        """At one tap, since the way from one to the next takes time. Or over all, if they saw different packets."""
        rates = [rate_gbps([tap]) for tap in self.taps if tap.sampled]
        if rates:
            return max(filter(None, rates), default=None)
        fullest = max(self.taps, key=lambda tap: tap.counts.roce_bytes)
        if fullest.counts.roce_bytes >= self.psn_bytes:
            return rate_gbps([fullest])
        return rate_gbps(self.taps, self.psn_bytes)


class _PsnMemory:
    """Two bits a PSN, in pages. Those that go untouched for a generation are forgotten, which bounds the memory."""

    def __init__(self) -> None:
        self._young: dict[int, int] = {}
        self._old: dict[int, int] = {}

    def note(self, run: int, seq: int, bits: int) -> int:
        """Sets these bits in one stream of one flow, and returns those of them that are new."""
        key = seq // _PAGE_PSNS * _MOST_RUNS + run  # a number is quicker to look up than a tuple
        page = self._young.get(key)
        if page is None:
            page = self._old.get(key, 0)
            if len(self._young) == _PAGES_A_GENERATION:
                self._old, self._young = self._young, {}
        shift = seq % _PAGE_PSNS * 2
        self._young[key] = page | bits << shift
        return bits & ~(page >> shift)


class FlowTable:
    def __init__(self) -> None:
        self.flows: list[Flow] = []
        self.cut_headers = 0
        self._taps: dict[tuple[int, Label], Tap] = {}
        self._overflow: dict[int, Tap] = {}
        self._by_name: dict[tuple[bytes, int | None, int | None], Flow] = {}
        self._psns = _PsnMemory()
        self._naks: list[set[tuple[bytes, int]]] = [set(), set()]  # the data's addresses and PSN; the newer set first

    def taps(self) -> list[Tap]:
        return [*self._taps.values(), *self._overflow.values()]

    def untracked_frames(self) -> int:
        return sum(tap.counts.roce_frames for tap in self._overflow.values())

    def add_sample(self, interface: int, time_ns: int | None, packet: Roce, sampling_rate: int) -> None:
        tap = self._taps.get((interface, packet[0])) or self._open_tap(interface, packet[0])
        sampled = tap.sampled = tap.sampled or Sampled()
        self.add(interface, time_ns, packet)
        sampled.frames += sampling_rate
        sampled.size_bytes += sampling_rate * packet[-1]
        if time_ns == tap.first_ns:
            sampled.first_bytes += sampling_rate * packet[-1]

    def add(self, interface: int, time_ns: int | None, packet: Roce) -> None:
        label, dscp, ce, opcode, psn, body_bytes, extension, icrc_ok, frame_bytes = packet
        tap = self._taps.get((interface, label)) or self._open_tap(interface, label)
        meaning = MEANINGS.get(opcode)
        counts = tap.counts
        counts.roce_frames += 1
        counts.roce_bytes += frame_bytes
        if frame_bytes > tap.largest_bytes:
            tap.largest_bytes = frame_bytes
        if time_ns is not None:
            if tap.first_ns is None:
                tap.first_ns = tap.last_ns = time_ns
            elif time_ns > tap.last_ns:
                tap.last_ns = time_ns
            elif time_ns < tap.first_ns:
                tap.first_ns = time_ns
        if ce:
            counts.ce_frames += 1
        if icrc_ok is None:
            counts.unchecked_icrcs += 1
        elif not icrc_ok:
            counts.bad_icrcs += 1
        if meaning is None:
            counts.cnps += opcode == roce.CNP
            self.cut_headers += label[1] is None
        elif meaning.acknowledges:
            if extension:
                if extension[0] >> 5 == _NAK:
                    counts.naks += 1
                    self._note_nak(label[0], psn)
                counts.rnr_naks += extension[0] >> 5 == _RNR_NAK
            else:
                self.cut_headers += 1

        flow = tap.flow
        if flow is None or meaning is None:
            return
        if flow.dscp is None:
            flow.dscp = dscp
        stream = meaning.stream
        latest_seq = flow.seqs[stream]
        if latest_seq is None and stream == REQUESTS:
            flow.first_request_seq = psn
        seq = psn if latest_seq is None else latest_seq + roce.psn_distance(psn, latest_seq)
        flow.seqs[stream] = seq
        if tap.high_seqs[stream] == seq - 1 and meaning.read_at is None:  # the commonest case, without a call
            tap.high_seqs[stream] = seq
        elif meaning.resendable and tap.goes_back(meaning, seq, extension):
            tap.count_late(meaning, seq, any((label[0], psn) in naks for naks in self._naks))
        news = self._psns.note(flow.first_run + stream, seq, _SEEN | _MARKED if ce else _SEEN)
        if news & _MARKED:
            flow.marked_psns += 1
        if news & _SEEN:
            flow.psns += 1
            flow.request_psns += stream == REQUESTS
            flow.psn_bytes += frame_bytes
            if meaning.payload_at is not None and body_bytes > meaning.payload_at:
                flow.payload_bytes += body_bytes - meaning.payload_at

    def _note_nak(self, addresses: bytes, psn: int) -> None:
        if len(self._naks[0]) == _NAKS_A_GENERATION:
            self._naks = [set(), self._naks[0]]
        half = len(addresses) // 2
        self._naks[0].add((addresses[half:] + addresses[:half], psn))

    def _open_tap(self, interface: int, label: Label) -> Tap:
        flow = self._flow_of(*label[:3]) if len(self._taps) < MOST_TAPS else None
        if flow is None:
            if interface not in self._overflow:
                self._overflow[interface] = Tap(interface, None)
            return self._overflow[interface]
        tap = self._taps[interface, label] = Tap(interface, flow)
        flow.taps.append(tap)
        return tap

    def _flow_of(self, addresses: bytes, qp: int | None, vni: int | None) -> Flow | None:
        """Two VNIs are two tenants, but a packet seen outside its tunnel belongs with the one inside."""
        name, bare_name = (addresses, qp, vni), (addresses, qp, None)
        if flow := self._by_name.get(name):
            return flow
        flow = self._by_name.get(bare_name)
        if flow is not None and flow.vni is None:
            flow.vni = vni
        elif len(self.flows) < MOST_FLOWS:
            flow = Flow(len(STREAMS) * len(self.flows), addresses, qp, vni)
            self.flows.append(flow)
            self._by_name.setdefault(bare_name, flow)
        else:
            return None
        self._by_name[name] = flow
        return flow
