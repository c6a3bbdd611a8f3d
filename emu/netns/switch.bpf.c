// What a switch does and Linux does not: buffer accounting, PFC thresholds and ECN marking.
//
// A switch port is a macvlan that holds the qdiscs, stacked on the veth that is the cable. `enqueue` runs before the
// qdiscs and `dequeue` after them, so depths are exact. `arrive` runs wherever a cable ends, on hosts too.
//
// The driver is pinned to one CPU, and every frame and qdisc timer starts from it. So no two of these programs ever
// run at once, and they need no atomics. Times are the driver's run time: see clock.py.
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
enum { LOSSLESS_PRIORITY = 3, STRICT_PRIORITY = 6, FCS_BYTES = 4, GAP_BYTES = 20, FIXED_POINT = 16 };
enum { IPV4 = 0x0800, PAUSE = 0x8808, KICK = 0x88b5, UDP = 17, ROCE_PORT = 4791, VXLAN_PORT = 4789, CE = 3 };
enum { TOS_AT = 15, PROTOCOL_AT = 23, CHECKSUM_AT = 24, ADDRESSES_AT = 26, DESTINATION_PORT_AT = 36 };
enum { STRICT, ROCE, LOSSY, CLASSES };
enum { HEADROOM_FULL, QUEUE_LIMIT, BUFFER_FULL, LINK_LOSS, CAUSES };
enum { FRAME, PAUSE_FRAME, XOFF, XON, HOP };
enum { MARK_CE = 1, ACK_REQUEST = 0x80, FIRST_CLASS = 0x10010 };

struct control {
    __s64 offset_ns, horizon_ns, window_ns, end_ns, slack_ns, snap_bytes, telemetry_bth_at;
    __s64 dropped, flushed, missed_reports, missed_captures;
};

struct pool {
    __s64 size_bytes, used_bytes, next_to_check;
};

struct port {
    // Settings.
    __s64 is_host, captured, loss, switch_id, slice, pool, next_in_pool, cell_bytes, ns_per_byte;
    __s64 lossy_alpha, marks, marks_at_enqueue, kmin_bytes, kmax_bytes, pmax;
    __s64 pauses, pfc_alpha, xoff_bytes, resume_gap_bytes, headroom_bytes;
    // As an ingress.
    __s64 shared_used_bytes, headroom_used_bytes, pausing, ingress_peak_bytes, xoff_at_peak_bytes;
    // As an egress.
    __s64 queued_bytes, changed_ns, queue_byte_ns, recent_peak_bytes, window_peak_bytes, marking_peak_bytes;
    __s64 wire_bytes, ce_marks, random;
    __s64 gated, backlogged, free_ns, drift_ns;
    __s64 queue_bytes[CLASSES * SLICES];
    __s64 drops[PRIORITIES * CAUSES];
};

struct pin {
    __u32 switch_id, source, destination;
    __u16 source_port, zero;
};

struct report {
    __s64 time_ns;
    __u16 kind, port;
    __u32 frame_bytes;
    __u8 frame[FRAME_BYTES];
};

// The loader makes the maps, sized for the fabric, and links them by these names.
SECTION("maps") char controls, pools, ports, histograms, pins, scratch, reports, captures;
SECTION("source") char source_stamp[] = SOURCE_STAMP;

INLINE void *entry(void *map, __u32 index) { return lookup(map, &index); }
INLINE __u32 port_index(__u32 ifindex) { return (ifindex - FIRST_IFINDEX) >> 1; }
INLINE __u32 class_of(__u32 priority) {
    return priority == STRICT_PRIORITY ? STRICT : priority == LOSSLESS_PRIORITY ? ROCE : LOSSY;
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

INLINE __s64 cells_taken(const struct port *port, const struct __sk_buff *skb) {
    __u64 cell = port->cell_bytes;
    return (skb->len + FCS_BYTES + cell - 1) / cell * cell;
}

INLINE __u64 queue_index(const struct port *in, __u32 class) { return class == STRICT ? 0 : class * SLICES + in->slice; }

INLINE __s64 *queue_of(struct port *out, const struct port *in, __u32 class) {
    __u64 index = queue_index(in, class);
    if (index >= CLASSES * SLICES) return NULL;
    OPAQUE(index);
    return &out->queue_bytes[index];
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

INLINE void weigh_depth(__u32 index, __u64 depth_bytes, __s64 lasted_ns) {
    __u64 bucket = bucket_of(depth_bytes);
    __s64 *weight = entry(&histograms, index * BUCKETS + (bucket < BUCKETS ? bucket : BUCKETS - 1));
    if (weight) *weight += lasted_ns;
}

INLINE void change_depth(const struct control *control, struct port *out, __u32 index, __s64 now, __s64 change_bytes) {
    __s64 depth = out->queued_bytes, since = out->changed_ns;
    if (now > since) {
        out->queue_byte_ns += depth * (now - since);
        out->changed_ns = now;
        if (since < control->window_ns) since = control->window_ns;
        if (now > since) {
            weigh_depth(index, depth, now - since);
            if (depth > out->window_peak_bytes) out->window_peak_bytes = depth;
        }
    }
    out->queued_bytes = depth += change_bytes;
    if (depth > out->recent_peak_bytes) out->recent_peak_bytes = depth;
}

INLINE __u64 draw(struct port *port) { return port->random = port->random * 6364136223846793005ULL + 1442695040888963407ULL; }

INLINE int chooses_to_mark(struct port *out, __s64 depth_bytes) {
    if (depth_bytes > out->marking_peak_bytes) out->marking_peak_bytes = depth_bytes;
    if (!out->marks || depth_bytes <= out->kmin_bytes) return 0;
    if (depth_bytes > out->kmax_bytes) return 1;
    // The draw and pmax both have 24 bits.
    return (draw(out) >> 40) * (out->kmax_bytes - out->kmin_bytes) < (__u64)out->pmax * (depth_bytes - out->kmin_bytes);
}

INLINE __s64 xoff_level(const struct port *in, const struct pool *pool) {
    __s64 free_bytes = pool->size_bytes - pool->used_bytes;
    return in->pfc_alpha ? free_bytes * in->pfc_alpha >> FIXED_POINT : in->xoff_bytes;
}

INLINE void set_pausing(struct control *control, struct port *in, __u32 index, __s64 now, int pausing) {
    in->pausing = pausing;
    if (report(&reports, pausing ? XOFF : XON, index, now, NULL, 0)) control->missed_reports++;
}

INLINE int may_resume(const struct port *in, const struct pool *pool) {
    if (!in->pausing || in->headroom_used_bytes) return 0;
    return !in->shared_used_bytes || in->shared_used_bytes + in->resume_gap_bytes <= xoff_level(in, pool);
}

INLINE int drop(struct control *control, struct port *port, __u64 priority, __u32 cause) {
    OPAQUE(priority);
    port->drops[(priority & (PRIORITIES - 1)) * CAUSES + cause]++;
    control->dropped++;
    return TC_ACT_STOLEN;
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
    if (load_bytes(skb, control->telemetry_bth_at + 4, hop.bth_words, 8) || !(hop.bth_words[4] & ACK_REQUEST)) return;
    if (ring_output(&reports, &hop, sizeof hop, BPF_RB_NO_WAKEUP)) control->missed_reports++;
}

SECTION("enqueue") int enqueue_hook(struct __sk_buff *skb) {
    __u8 tos;
    skb->priority = FIRST_CLASS;
    if (skb->protocol != big16(IPV4) || load_bytes(skb, TOS_AT, &tos, 1)) return TC_ACT_OK;
    __u32 out_index = port_index(skb->ifindex), in_index = port_index(skb->ingress_ifindex);
    struct control *control = entry(&controls, 0);
    struct port *out = entry(&ports, out_index), *in = entry(&ports, in_index);
    if (!control || !out || !in) return TC_ACT_OK;
    __s64 now = run_time(control);
    if (now >= control->end_ns) return control->flushed++, TC_ACT_STOLEN;
    __u32 priority = tos >> 5, class = class_of(priority);
    struct pool *pool = entry(&pools, in->pool);
    __s64 *queue = queue_of(out, in, class);
    if (!pool || !queue) return TC_ACT_OK;

    __s64 size = cells_taken(in, skb), free_bytes = pool->size_bytes - pool->used_bytes;
    if (class == ROCE && in->pauses) {
        __s64 level = xoff_level(in, pool);
        if (in->shared_used_bytes + size <= level && size <= free_bytes) {
            in->shared_used_bytes += size;
            pool->used_bytes += size;
        } else {
            if (!in->pausing) set_pausing(control, in, in_index, now, 1);
            if (in->headroom_used_bytes + size > in->headroom_bytes) return drop(control, in, priority, HEADROOM_FULL);
            in->headroom_used_bytes += size;
        }
        if (in->shared_used_bytes + in->headroom_used_bytes > in->ingress_peak_bytes) {
            in->ingress_peak_bytes = in->shared_used_bytes + in->headroom_used_bytes;
            in->xoff_at_peak_bytes = level;
        }
    } else {
        if (size > free_bytes) return drop(control, out, priority, BUFFER_FULL);
        if (*queue + size > free_bytes * out->lossy_alpha >> FIXED_POINT)
            return drop(control, out, priority, QUEUE_LIMIT);
        pool->used_bytes += size;
    }
    skb->mark = class == ROCE && out->marks_at_enqueue && chooses_to_mark(out, *queue) ? MARK_CE : 0;
    *queue += size;
    skb->priority = FIRST_CLASS + queue_index(in, class);
    change_depth(control, out, out_index, now, size);
    return TC_ACT_OK;
}

SECTION("dequeue") int dequeue_hook(struct __sk_buff *skb) {
    __u8 tos;
    __u32 out_index = port_index(skb->ifindex), in_index = port_index(skb->ingress_ifindex);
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
    __u32 class = class_of(tos >> 5);
    struct pool *pool = entry(&pools, in->pool);
    __s64 *queue = queue_of(out, in, class);
    if (!pool || !queue) return TC_ACT_OK;

    __s64 size = cells_taken(in, skb), from_pool = size;
    *queue -= size;
    change_depth(control, out, out_index, now, -size);
    if (control->telemetry_bth_at) report_hop(control, out, out_index, now, *queue, skb);
    out->wire_bytes += wire_bytes;
    track_drift(control, out, now, wire_bytes);
    out->backlogged = out->queued_bytes && !out->gated;
    if (class == ROCE && in->pauses) {
        __s64 from_headroom = size < in->headroom_used_bytes ? size : in->headroom_used_bytes;
        from_pool -= from_headroom;
        in->headroom_used_bytes -= from_headroom;
        in->shared_used_bytes -= from_pool;
    }
    pool->used_bytes -= from_pool;
    if (may_resume(in, pool)) set_pausing(control, in, in_index, now, 0);
    // A dynamic threshold rises as the pool drains, also for a port whose own frames are stuck: visit each in turn.
    __u32 other_index = pool->next_to_check;
    struct port *other = entry(&ports, other_index);
    if (other) {
        pool->next_to_check = other->next_in_pool;
        if (may_resume(other, pool)) set_pausing(control, other, other_index, now, 0);
    }

    if (class != ROCE) return TC_ACT_OK;
    int mark = out->marks_at_enqueue ? skb->mark == MARK_CE : chooses_to_mark(out, *queue);
    if (mark && (tos & CE) && (tos & CE) != CE) {
        __u8 marked = tos | CE;
        fix_ip_checksum(skb, CHECKSUM_AT, big16(tos), big16(marked), 2);
        store_bytes(skb, TOS_AT, &marked, 1, 0);
        out->ce_marks++;
    }
    return TC_ACT_OK;
}

SECTION("arrive") int arrive_hook(struct __sk_buff *skb) {
    __u32 index = port_index(skb->ifindex);
    struct control *control = entry(&controls, 0);
    struct port *port = entry(&ports, index), *sender = entry(&ports, index ^ 1);
    if (!control || !port || !sender) return TC_ACT_OK;
    if (skb->protocol != big16(PAUSE)) {
        __u8 protocol;
        __u16 udp_port;
        if (skb->protocol != big16(IPV4) || load_bytes(skb, PROTOCOL_AT, &protocol, 1) || protocol != UDP ||
            load_bytes(skb, DESTINATION_PORT_AT, &udp_port, 2) ||
            (udp_port != big16(ROCE_PORT) && udp_port != big16(VXLAN_PORT)))
            return TC_ACT_OK;
    }
    if (sender->captured && report(&captures, FRAME, index ^ 1, run_time(control), skb, control->snap_bytes))
        control->missed_captures++;
    __u32 kind = skb->protocol == big16(PAUSE) ? PAUSE_FRAME : FRAME;
    __u8 tos;
    if (kind == FRAME && sender->loss && draw(sender) >> 24 < (__u64)sender->loss && !load_bytes(skb, TOS_AT, &tos, 1))
        return drop(control, sender, tos >> 5, LINK_LOSS);
    if (port->is_host || kind == PAUSE_FRAME) {
        if (report(&reports, kind, index, run_time(control), skb, HEADER_BYTES)) control->missed_reports++;
        return TC_ACT_STOLEN;
    }
    // Where the Plan chose among equal paths, the mark selects a routing table that holds just that choice.
    struct pin pin = {.switch_id = port->switch_id};
    if (!load_bytes(skb, ADDRESSES_AT, &pin.source, 10)) {
        __u32 *mark = lookup(&pins, &pin);
        if (mark) skb->mark = *mark;
    }
    return TC_ACT_OK;
}
