// What a switch does and Linux does not: buffer accounting, PFC thresholds and ECN marking.
//
// A switch port is a macvlan that holds the qdiscs, stacked on the veth that is the cable. `enqueue` runs before the
// qdiscs and `dequeue` after them, so depths are exact. `arrive` runs wherever a cable ends, on hosts too.
//
// The driver is pinned to one CPU, and every frame and qdisc timer starts from it. So no two of these programs ever
// run at once, and they need no atomics. Times are the driver's run time: see clock.py.
//
// A VTEP's kernel adds and strips the tunnel's headers between `arrive` and `enqueue`. That loses `ingress_ifindex`, so
// the port that a frame came by travels as its tc index.
//
// layout.py mirrors the structures. After any change, run scripts/build-bpf.

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define OPAQUE(value) asm volatile("" : "+r"(value)) // keeps clang from rewriting what the verifier must follow
#define big16 __builtin_bswap16
#define NULL ((void *)0)

static void *(*lookup)(void *map, const void *key) = (void *)BPF_FUNC_map_lookup_elem;
static __u64 (*wall_ns)(void) = (void *)BPF_FUNC_ktime_get_ns;
static long (*load_bytes)(const void *skb, __u32 at, void *to, __u32 size) = (void *)BPF_FUNC_skb_load_bytes;
static long (*store_bytes)(void *skb, __u32 at, const void *from, __u32 size, __u64 flags) =
    (void *)BPF_FUNC_skb_store_bytes;
static long (*fix_ip_checksum)(void *skb, __u32 at, __u64 from, __u64 to, __u64 size) =
    (void *)BPF_FUNC_l3_csum_replace;
static long (*ring_output)(void *ring, void *data, __u64 size, __u64 flags) = (void *)BPF_FUNC_ringbuf_output;

enum { FIRST_IFINDEX = 1000, SLICES = 8, PRIORITIES = 8, BUCKETS = 2048, HEADER_BYTES = 128, FRAME_BYTES = 4352 };
enum { DSCPS = 64, ETHERNET_BYTES = 14, FCS_BYTES = 4, GAP_BYTES = 20, FIXED_POINT = 16 };
enum { IPV4 = 0x0800, PAUSE = 0x8808, KICK = 0x88b5, TCP = 6, UDP = 17, ROCE_PORT = 4791, VXLAN_PORT = 4789, CE = 3 };
enum { TOS_AT = 15, PROTOCOL_AT = 23, CHECKSUM_AT = 24, ADDRESSES_AT = 26, DESTINATION_PORT_AT = 36, VNI_AT = 46 };
enum { ADMITTED = -1, HEADROOM_FULL, QUEUE_LIMIT, BUFFER_FULL, LINK_LOSS, HEADROOM_POOL_FULL, WATCHDOG, LINK_DOWN,
       MTU_EXCEEDED, CAUSES };
enum { FRAME, PAUSE_FRAME, XOFF, XON, HOP, QUEUED, DRAINED, NOTIFY, FIRST_DROP };
enum { FIRST_TABLE = 1000, CHOICES = 64 };
enum { MARK_CE = 1, CAME_MARKED = 2, ACK_REQUEST = 0x80, TOP_CLASS = 0x10010, FIRST_CLASS = 0x10020 };

struct control {
    __s64 offset_ns, horizon_ns, window_ns, end_ns, slack_ns, snap_bytes, mirrors_drops, telemetry_bth_at;
    __s64 adapts, flowlet_gap_ns, random;
    __s64 dropped, flushed, missed_reports, missed_captures;
};

struct pool {
    __s64 size_bytes, used_bytes, free_headroom_bytes, next_to_check;
};

struct gauge {
    __s64 histogram, depth_bytes, changed_ns, byte_ns, recent_peak_bytes, window_peak_bytes;
};

// One priority of one port.
struct lane {
    // As an ingress.
    __s64 pauses, pfc_alpha, xoff_bytes, resume_gap_bytes, headroom_bytes, next_in_pool;
    __s64 shared_used_bytes, headroom_used_bytes, pausing;
    // As an egress.
    __s64 is_strict, kmin_bytes, kmax_bytes, pmax, discarding, wire_bytes, ce_marks;
    struct gauge gauge;
    __s64 queue_bytes[SLICES];
    __s64 drops[CAUSES];
};

struct port {
    // Settings.
    __s64 is_host, captured, loss, down, switch_id, slice, pool, cell_bytes, ns_per_byte, tunnel_bytes, vni, mtu_bytes;
    __s64 lossy_alpha, queue_limit_bytes, marks_at_enqueue, red_marks, sends_cnps, trigger_bytes, trigger_end_bytes;
    // As an ingress.
    __s64 ingress_peak_bytes, xoff_at_peak_bytes;
    // As an egress.
    __s64 marking_peak_bytes, over_kmin_ns, tripped, wire_bytes, random, gated, backlogged, free_ns, drift_ns;
    struct gauge gauge;
    __u8 priority_of_dscp[DSCPS];
};

struct pin {
    __u32 switch_id;
    __u16 sender_key[5], zero;
};

// The ports by which one sender's frames may leave one switch.
struct way {
    __s64 count, last_port, last_ns;
    __u16 ports[CHOICES];
};

struct report {
    __s64 time_ns;
    __u16 kind, port;
    __u32 frame_bytes;
    __u8 frame[FRAME_BYTES];
};

// The loader makes the maps, sized for the fabric, and links them by these names.
SECTION("maps") char controls, pools, ports, lanes, histograms, pins, ways, scratch, reports, captures;
SECTION("source") char source_stamp[] = SOURCE_STAMP;

INLINE void *entry(void *map, __u32 index) { return lookup(map, &index); }
INLINE __u32 port_index(__u32 ifindex) { return (ifindex - FIRST_IFINDEX) >> 1; }
// What a hook leaves in tc_classid, the next finds in tc_index. A frame that a switch sends itself has 0 there.
INLINE void set_ingress(struct __sk_buff *skb, __u32 index) { skb->tc_classid = index + 1; }
INLINE __u32 ingress_of(const struct __sk_buff *skb) { return skb->tc_index - 1; }
INLINE __u32 priority_of(const struct port *port, __u8 tos) {
    __u64 dscp = tos >> 2;
    OPAQUE(dscp);
    return port->priority_of_dscp[dscp & (DSCPS - 1)];
}

INLINE __s64 run_time(const struct control *control) {
    __s64 now = wall_ns() - control->offset_ns;
    return now < control->horizon_ns ? now : control->horizon_ns;
}

// Returns 0 if the ring took it.
INLINE long report(void *ring, __u32 kind, __u32 port, __s64 now, struct __sk_buff *skb, __u64 keep_bytes) {
    struct report *report = entry(&scratch, 0);
    if (!report) return -1;
    report->time_ns = now;
    report->kind = kind;
    report->port = port;
    report->frame_bytes = skb ? skb->len : 0;
    if (!skb) return ring_output(ring, report, __builtin_offsetof(struct report, frame), BPF_RB_NO_WAKEUP);
    if (keep_bytes > skb->len) keep_bytes = skb->len;
    // Older verifiers learn a lower bound only from an upper one, on this very register.
    __u64 rest_bytes = keep_bytes - 1;
    OPAQUE(rest_bytes);
    if (rest_bytes >= FRAME_BYTES) return -1;
    if (load_bytes(skb, 0, report->frame, rest_bytes + 1)) return -1;
    return ring_output(ring, report, __builtin_offsetof(struct report, frame) + rest_bytes + 1, BPF_RB_NO_WAKEUP);
}

// A VTEP buffers a frame as it came.
INLINE __s64 cells_taken(const struct port *in, const struct port *out, const struct __sk_buff *skb) {
    __u64 cell = in->cell_bytes;
    return (skb->len - out->tunnel_bytes + in->tunnel_bytes + FCS_BYTES + cell - 1) / cell * cell;
}

// A frame's addresses and source port, as it is on this port's link. Tenants share addresses, so for them the VNI takes
// the place of the upper halves, which are the same for every host.
INLINE long read_sender_key(const struct port *port, struct __sk_buff *skb, __u16 key[5]) {
    __u32 vni = port->vni, word;
    if (port->tunnel_bytes && !load_bytes(skb, VNI_AT, &word, 4)) vni = __builtin_bswap32(word) >> 8;
    long failed = load_bytes(skb, ADDRESSES_AT + port->tunnel_bytes, key, 10);
    if (vni) key[0] = vni >> 16, key[2] = vni;
    return failed;
}

INLINE __u64 slice_of(const struct lane *lane, const struct port *in) {
    __u64 slice = lane->is_strict ? 0 : in->slice;
    OPAQUE(slice);
    return slice & (SLICES - 1);
}

// As in core/histogram.py. It has no branches, each of which would double the verifier's work.
INLINE __u64 bucket_of(__u64 value) {
    __u64 shift = 0;
#pragma unroll
    for (__u64 step = 16; step; step >>= 1) {
        __s64 too_large = 63 - (value >> (shift + step));
        OPAQUE(too_large);
        too_large >>= 63;
        OPAQUE(too_large);
        shift += step & too_large;
    }
    return shift * 64 + (value >> shift);
}

INLINE void change_depth(const struct control *control, struct gauge *gauge, __s64 now, __s64 change_bytes) {
    __s64 depth = gauge->depth_bytes, since = gauge->changed_ns;
    if (now > since) {
        gauge->byte_ns += depth * (now - since);
        gauge->changed_ns = now;
        if (since < control->window_ns) since = control->window_ns;
        if (now > since) {
            __u64 bucket = bucket_of(depth);
            __s64 *weight = entry(&histograms, gauge->histogram * BUCKETS + (bucket < BUCKETS ? bucket : BUCKETS - 1));
            if (weight) *weight += now - since;
            if (depth > gauge->window_peak_bytes) gauge->window_peak_bytes = depth;
        }
    }
    gauge->depth_bytes = depth += change_bytes;
    if (depth > gauge->recent_peak_bytes) gauge->recent_peak_bytes = depth;
}

// Tells the driver of a packet at a port.
INLINE void report_packet(struct control *control, __u32 kind, __u32 index, __s64 now, __s64 size, __s64 depth_bytes,
                          struct __sk_buff *skb) {
    struct port *port = entry(&ports, index);
    struct {
        __s64 time_ns;
        __u16 kind, port;
        __u32 size;
        __s64 depth_bytes;
        __u16 sender_key[8];
    } seen = {now, kind, index, size, depth_bytes};
    if (port) read_sender_key(port, skb, seen.sender_key);
    if (ring_output(&reports, &seen, sizeof seen, BPF_RB_NO_WAKEUP)) control->missed_reports++;
}

INLINE __u64 draw(__s64 *random) { return *random = *random * 6364136223846793005ULL + 1442695040888963407ULL; }

INLINE int chooses_to_mark(struct port *out, const struct lane *lane, __s64 depth_bytes) {
    if (depth_bytes > out->marking_peak_bytes) out->marking_peak_bytes = depth_bytes;
    if (depth_bytes <= lane->kmin_bytes) return 0;
    if (depth_bytes > lane->kmax_bytes) return 1;
    // The draw and pmax both have 24 bits.
    return (draw(&out->random) >> 40) * (lane->kmax_bytes - lane->kmin_bytes) <
           (__u64)lane->pmax * (depth_bytes - lane->kmin_bytes);
}

INLINE __s64 xoff_level(const struct lane *account, const struct pool *pool) {
    __s64 free_bytes = pool->size_bytes - pool->used_bytes;
    return account->pfc_alpha ? free_bytes * account->pfc_alpha >> FIXED_POINT : account->xoff_bytes;
}

INLINE void set_pausing(struct control *control, struct lane *account, __u32 index, __s64 now, int pausing) {
    account->pausing = pausing;
    if (report(&reports, pausing ? XOFF : XON, index, now, NULL, 0)) control->missed_reports++;
}

INLINE int may_resume(const struct lane *account, const struct pool *pool) {
    if (!account->pausing || account->headroom_used_bytes) return 0;
    __s64 used_bytes = account->shared_used_bytes;
    return !used_bytes || used_bytes + account->resume_gap_bytes <= xoff_level(account, pool);
}

INLINE int drop(struct control *control, __u32 lane_index, __u64 cause, __s64 now, struct __sk_buff *skb) {
    struct lane *lane = entry(&lanes, lane_index);
    OPAQUE(cause);
    if (lane && cause < CAUSES) lane->drops[cause]++;
    control->dropped++;
    if (control->mirrors_drops &&
        report(&captures, FIRST_DROP + cause, lane_index / PRIORITIES, now, skb, control->snap_bytes))
        control->missed_captures++;
    return TC_ACT_STOLEN;
}

INLINE int admit_lossless(struct control *control, struct port *in, struct lane *account, __u32 index,
                          struct pool *pool, __s64 now, __s64 size) {
    __s64 level = xoff_level(account, pool);
    if (account->shared_used_bytes + size <= level && size <= pool->size_bytes - pool->used_bytes) {
        account->shared_used_bytes += size;
        pool->used_bytes += size;
    } else {
        if (!account->pausing) set_pausing(control, account, index, now, 1);
        if (account->headroom_used_bytes + size > account->headroom_bytes) return HEADROOM_FULL;
        if (size > pool->free_headroom_bytes) return HEADROOM_POOL_FULL;
        account->headroom_used_bytes += size;
        pool->free_headroom_bytes -= size;
    }
    if (account->shared_used_bytes + account->headroom_used_bytes > in->ingress_peak_bytes) {
        in->ingress_peak_bytes = account->shared_used_bytes + account->headroom_used_bytes;
        in->xoff_at_peak_bytes = level;
    }
    return ADMITTED;
}

INLINE int admit_lossy(const struct port *out, struct pool *pool, __s64 queue_bytes, __s64 size) {
    __s64 free_bytes = pool->size_bytes - pool->used_bytes;
    if (size > free_bytes) return BUFFER_FULL;
    if (queue_bytes + size > (out->queue_limit_bytes ?: free_bytes * out->lossy_alpha >> FIXED_POINT)) return QUEUE_LIMIT;
    pool->used_bytes += size;
    return ADMITTED;
}

INLINE void give_back(struct control *control, struct lane *account, __u32 index, struct pool *pool, __s64 now,
                      __s64 size) {
    if (account->pauses) {
        __s64 from_headroom = size < account->headroom_used_bytes ? size : account->headroom_used_bytes;
        size -= from_headroom;
        account->headroom_used_bytes -= from_headroom;
        pool->free_headroom_bytes += from_headroom;
        account->shared_used_bytes -= size;
    }
    pool->used_bytes -= size;
    if (may_resume(account, pool)) set_pausing(control, account, index, now, 0);
    // A dynamic threshold rises as the pool drains, also for a port whose own frames are stuck: visit each in turn.
    __u32 other_index = pool->next_to_check;
    struct lane *other = entry(&lanes, other_index);
    if (other) {
        pool->next_to_check = other->next_in_pool;
        if (may_resume(other, pool)) set_pausing(control, other, other_index, now, 0);
    }
}

// Compares the port with an ideal link that may lag by the slack. Time in which it idled with frames waiting, or sent
// sooner than its rate allows, is drift: the measure of how far the kernel strayed from fabric time.
INLINE void track_drift(const struct control *control, struct port *out, __s64 now, __s64 wire_bytes) {
    __s64 start = out->free_ns, earliest = now - control->slack_ns;
    if (start < earliest) {
        if (out->backlogged) out->drift_ns += earliest - start;
        start = earliest;
    } else if (start > now) {
        out->drift_ns += start - now;
        start = now;
    }
    out->free_ns = start + (wire_bytes * out->ns_per_byte >> FIXED_POINT);
}

// Per-hop telemetry, for the packets that ask for an ACK.
INLINE void report_hop(struct control *control, struct port *out, __u32 index, __s64 now, __s64 queue_bytes,
                       struct __sk_buff *skb) {
    struct {
        __s64 time_ns;
        __u16 kind, port;
        __u32 frame_bytes;
        __s64 queue_bytes, sent_bytes;
        __u8 bth_words[8];
    } hop = {now, HOP, index, 0, queue_bytes, out->wire_bytes};
    __u32 bth_at = control->telemetry_bth_at + out->tunnel_bytes;
    if (load_bytes(skb, bth_at + 4, hop.bth_words, 8) || !(hop.bth_words[4] & ACK_REQUEST)) return;
    if (ring_output(&reports, &hop, sizeof hop, BPF_RB_NO_WAKEUP)) control->missed_reports++;
}

// Any of the ports at random, or if the fabric adapts, any of those with the shortest queue.
INLINE __u32 choose_port(struct control *control, struct way *way) {
    if (way->count == 1) return way->ports[0];
    __s64 now = run_time(control), quiet_ns = now - way->last_ns;
    way->last_ns = now;
    if (quiet_ns < control->flowlet_gap_ns) return way->last_port;
    __u64 best = -1;
#pragma nounroll
    for (__u32 n = 0; n < CHOICES; n++) {
        struct port *port = entry(&ports, way->ports[n]);
        if (n >= way->count || !port) break;
        __u64 depth_bytes = port->gauge.depth_bytes * control->adapts;
        __u64 rank = depth_bytes << 28 | draw(&control->random) >> 52 << 16 | way->ports[n];
        if (rank < best) best = rank;
    }
    return way->last_port = best & 0xffff;
}

SECTION("enqueue") int enqueue_hook(struct __sk_buff *skb) {
    __u8 tos;
    skb->priority = TOP_CLASS;
    if (skb->protocol != big16(IPV4) || load_bytes(skb, TOS_AT, &tos, 1)) return TC_ACT_OK;
    __u32 out_index = port_index(skb->ifindex), in_index = ingress_of(skb);
    set_ingress(skb, in_index);
    struct control *control = entry(&controls, 0);
    struct port *out = entry(&ports, out_index), *in = entry(&ports, in_index);
    if (!control || !out || !in) return TC_ACT_OK;
    __s64 now = run_time(control);
    if (now >= control->end_ns) return control->flushed++, TC_ACT_STOLEN;
    __u32 priority = priority_of(in, tos);
    __u32 lane_index = out_index * PRIORITIES + priority, account_index = in_index * PRIORITIES + priority;
    struct lane *lane = entry(&lanes, lane_index), *account = entry(&lanes, account_index);
    struct pool *pool = entry(&pools, in->pool);
    if (!pool || !lane || !account) return TC_ACT_OK;

    __s64 packet_bytes = (__s64)skb->len - ETHERNET_BYTES;
    if (packet_bytes - out->tunnel_bytes + in->tunnel_bytes > in->mtu_bytes)
        return drop(control, account_index, MTU_EXCEEDED, now, skb);
    if (packet_bytes > out->mtu_bytes) return drop(control, lane_index, MTU_EXCEEDED, now, skb);

    __u64 slice = slice_of(lane, in);
    __s64 *queue = &lane->queue_bytes[slice], size = cells_taken(in, out, skb);
    int cause = lane->discarding ? WATCHDOG
                : account->pauses ? admit_lossless(control, in, account, account_index, pool, now, size)
                                  : admit_lossy(out, pool, *queue, size);
    if (cause != ADMITTED) {
        int at_ingress = cause == HEADROOM_FULL || cause == HEADROOM_POOL_FULL;
        return drop(control, at_ingress ? account_index : lane_index, cause, now, skb);
    }
    __u32 mark = out->marks_at_enqueue && chooses_to_mark(out, lane, *queue) ? MARK_CE : 0;
    // Where RED chooses, its own counter would include frames that an earlier switch has marked.
    if (out->red_marks) mark = (tos & CE) == CE ? CAME_MARKED : 0;
    skb->mark = mark;
    if (mark == MARK_CE && out->sends_cnps) report_packet(control, NOTIFY, out_index, now, size, *queue, skb);
    *queue += size;
    if (*queue > lane->kmin_bytes && now < out->over_kmin_ns) out->over_kmin_ns = now;
    skb->priority = FIRST_CLASS + priority * SLICES + slice;
    change_depth(control, &lane->gauge, now, size);
    change_depth(control, &out->gauge, now, size);
    if (out->gauge.depth_bytes > out->trigger_bytes) out->tripped = 1;
    if (out->tripped) report_packet(control, QUEUED, out_index, now, size, out->gauge.depth_bytes, skb);
    return TC_ACT_OK;
}

SECTION("dequeue") int dequeue_hook(struct __sk_buff *skb) {
    __u8 tos;
    __u32 out_index = port_index(skb->ifindex), in_index = ingress_of(skb);
    struct control *control = entry(&controls, 0);
    struct port *out = entry(&ports, out_index);
    if (!control || !out) return TC_ACT_OK;
    __s64 now = run_time(control), wire_bytes = skb->len + FCS_BYTES + GAP_BYTES;
    if (skb->protocol == big16(KICK)) {
        out->backlogged = 0;
        track_drift(control, out, now, wire_bytes);
        return TC_ACT_STOLEN;
    }
    struct port *in = entry(&ports, in_index);
    if (!in || skb->protocol != big16(IPV4) || load_bytes(skb, TOS_AT, &tos, 1)) return TC_ACT_OK;
    if (now >= control->end_ns) return control->flushed++, TC_ACT_STOLEN;
    __u32 priority = priority_of(in, tos);
    __u32 lane_index = out_index * PRIORITIES + priority, account_index = in_index * PRIORITIES + priority;
    struct lane *lane = entry(&lanes, lane_index), *account = entry(&lanes, account_index);
    struct pool *pool = entry(&pools, in->pool);
    if (!pool || !lane || !account) return TC_ACT_OK;

    __s64 *queue = &lane->queue_bytes[slice_of(lane, in)], size = cells_taken(in, out, skb);
    *queue -= size;
    change_depth(control, &lane->gauge, now, -size);
    change_depth(control, &out->gauge, now, -size);
    if (out->tripped && out->gauge.depth_bytes <= out->trigger_end_bytes) {
        out->tripped = 0;
        report_packet(control, DRAINED, out_index, now, size, out->gauge.depth_bytes, skb);
    }
    track_drift(control, out, now, wire_bytes);
    out->backlogged = out->gauge.depth_bytes && !out->gated;
    give_back(control, account, account_index, pool, now, size);
    if (lane->discarding) return drop(control, lane_index, WATCHDOG, now, skb);
    if (control->telemetry_bth_at) report_hop(control, out, out_index, now, *queue, skb);
    out->wire_bytes += wire_bytes;
    lane->wire_bytes += wire_bytes;

    if (out->red_marks) {
        if ((tos & CE) == CE && skb->mark != CAME_MARKED) lane->ce_marks++;
        return TC_ACT_OK;
    }
    if (!(out->marks_at_enqueue ? skb->mark == MARK_CE : chooses_to_mark(out, lane, *queue))) return TC_ACT_OK;
    if (out->sends_cnps) {
        if (!out->marks_at_enqueue) report_packet(control, NOTIFY, out_index, now, size, *queue, skb);
    } else if ((tos & CE) && (tos & CE) != CE) {
        __u8 marked = tos | CE;
        fix_ip_checksum(skb, CHECKSUM_AT, big16(tos), big16(marked), 2);
        store_bytes(skb, TOS_AT, &marked, 1, 0);
        lane->ce_marks++;
    }
    return TC_ACT_OK;
}

SECTION("arrive") int arrive_hook(struct __sk_buff *skb) {
    __u32 index = port_index(skb->ifindex);
    set_ingress(skb, index);
    struct control *control = entry(&controls, 0);
    struct port *port = entry(&ports, index), *sender = entry(&ports, index ^ 1);
    if (!control || !port || !sender) return TC_ACT_OK;
    if (skb->protocol != big16(PAUSE)) {
        __u8 protocol;
        __u16 udp_port;
        if (skb->protocol != big16(IPV4) || load_bytes(skb, PROTOCOL_AT, &protocol, 1) ||
            load_bytes(skb, DESTINATION_PORT_AT, &udp_port, 2))
            return TC_ACT_OK;
        if (protocol != TCP && (protocol != UDP || (udp_port != big16(ROCE_PORT) && udp_port != big16(VXLAN_PORT))))
            return TC_ACT_OK;
        // The Plan's TCP has one port at both ends. Any other is a tool's, run from the shell.
        __u16 source_port;
        if (protocol == TCP && (load_bytes(skb, DESTINATION_PORT_AT - 2, &source_port, 2) || source_port != udp_port))
            return TC_ACT_OK;
    }
    if (sender->captured && report(&captures, FRAME, index ^ 1, run_time(control), skb, control->snap_bytes))
        control->missed_captures++;
    __u32 kind = skb->protocol == big16(PAUSE) ? PAUSE_FRAME : FRAME;
    __u8 tos;
    if (kind == FRAME && (sender->is_host || sender->loss || sender->down) && !load_bytes(skb, TOS_AT, &tos, 1)) {
        __u32 lane_index = (index ^ 1) * PRIORITIES + priority_of(sender, tos);
        struct lane *lane = entry(&lanes, lane_index);
        if (lane && sender->is_host) lane->wire_bytes += skb->len + FCS_BYTES + GAP_BYTES;
        if (sender->down || (sender->loss && draw(&sender->random) >> 24 < (__u64)sender->loss))
            return drop(control, lane_index, sender->down ? LINK_DOWN : LINK_LOSS, run_time(control), skb);
    }
    if (port->is_host || kind == PAUSE_FRAME) {
        if (report(&reports, kind, index, run_time(control), skb, HEADER_BYTES)) control->missed_reports++;
        return TC_ACT_STOLEN;
    }
    // Where there are several equal paths, the mark selects a routing table that holds just the chosen one.
    struct pin pin = {.switch_id = port->switch_id};
    if (!read_sender_key(port, skb, pin.sender_key)) {
        __u32 *way_index = lookup(&pins, &pin);
        struct way *way = way_index ? lookup(&ways, way_index) : NULL;
        if (way) skb->mark = FIRST_TABLE + choose_port(control, way);
    }
    return TC_ACT_OK;
}
