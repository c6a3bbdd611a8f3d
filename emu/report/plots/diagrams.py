"""Diagrams of one run: the topology, the pause tree, and a switch's buffer."""

from collections import defaultdict
from itertools import count
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.ticker import PercentFormatter

from emu.report.plots.run import deepest_port
from emu.report.plots.style import COLOURS, new_axes
from emu.result_schema.run import Run
from emu.scenario.units import format_size
from emu.wording import listed

_MAX_LABELS_IN_A_TIER = 24
_MAX_BRANCHES = 8
_MAX_NODES = 24
_PAUSE_COLOURS = LinearSegmentedColormap.from_list("pause", [(0.0, "#c8ccd0"), (0.02, "#fcbba1"), (1.0, "#67000d")])


def _tiers(run: Run) -> list[list[str]]:
    """Arrange the nodes in rows: hosts first, and each switch by its distance from the nearest host."""
    peers: dict[str, list[str]] = defaultdict(list)
    for port in run.ports:
        peers[port.node].append(port.peer)
    switches = {switch.name: number for number, switch in enumerate(run.switches)}
    tiers = [sorted((node for node in peers if node not in switches), key=lambda host: switches.get(peers[host][0], 0))]
    placed = set(tiers[0])
    while len(placed) < len(peers):
        above = [peer for node in tiers[-1] for peer in peers[node] if peer not in placed]
        tiers.append(list(dict.fromkeys(above)) or [node for node in peers if node not in placed])
        placed.update(tiers[-1])
    return tiers


def plot_topology(run: Run) -> Axes:
    tiers = _tiers(run)
    axes = new_axes(
        "Pause time in the fabric. Each half of a link has the colour of the port at that end", 1.4 + 0.6 * len(tiers)
    )
    positions: dict[str, tuple[float, float]] = {}
    for height, tier in enumerate(tiers):
        members = set(tier)
        linked_within = len(tier) > 2 and any(port.node in members and port.peer in members for port in run.ports)
        for number, node in enumerate(tier):
            # Switches that are cabled to each other zigzag, so that their links do not lie on one line.
            positions[node] = ((number + 0.5) / len(tier), height + 0.35 * (number % 2) * linked_within)
    ports = sorted(run.ports, key=lambda port: port.pause_fraction or 0)
    halves = [
        [positions[port.node], tuple(map(fmean, zip(positions[port.node], positions[port.peer], strict=True)))]
        for port in ports
    ]
    colours = [_PAUSE_COLOURS(port.pause_fraction or 0.0) for port in ports]
    axes.add_collection(LineCollection(halves, colors=colours, linewidths=3.5 if len(ports) < 100 else 0.7))
    frame = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": "#555555"}
    for tier in tiers:
        if len(tier) > _MAX_LABELS_IN_A_TIER:
            xs, ys = zip(*(positions[node] for node in tier), strict=True)
            axes.scatter(xs, ys, s=4, color="#555555", zorder=3)
            continue
        for node in tier:
            axes.text(*positions[node], node, ha="center", va="center", bbox=frame, fontsize=9 if len(tier) < 12 else 6)
    axes.set_xlim(0, 1)
    axes.set_ylim(-0.25, len(tiers) - 0.5)
    axes.set_axis_off()
    scale = ScalarMappable(Normalize(0, 1), _PAUSE_COLOURS)
    axes.figure.colorbar(scale, ax=axes, format=PercentFormatter(1), label="Time paused")
    return axes


def plot_pause_tree(run: Run) -> Axes | None:
    """The tree with the most pause time. Its root is on the right, since traffic flows toward it."""
    if not run.pause_trees:
        return None
    tree = run.pause_trees[0]
    children = defaultdict(list)
    for branch in sorted(tree.branches, key=lambda branch: -branch.pause_fraction):
        children[branch.waits_for].append(branch)
    positions: dict[str, tuple[int, float]] = {}
    leaves = count()

    def place(port: str, depth: int) -> float:
        rows = [
            place(branch.port, depth + 1) for branch in children[port][:_MAX_BRANCHES] if len(positions) < _MAX_NODES
        ]
        positions[port] = (-depth, fmean(rows) if rows else next(leaves))
        return positions[port][1]

    place(tree.root, 0)
    height = next(leaves)
    hidden = len(tree.branches) + 1 - len(positions)
    title = "Where the pauses began. An arrow points from a paused port to the port that it waits for"
    axes = new_axes(title + f" ({hidden} not shown)" * bool(hidden), 1.3 + 0.45 * height)
    fractions = {port.name: port.pause_fraction or 0 for port in run.ports}
    causes = {"congestion": "congested", "host": "paused by its host", "cycle": "in a cycle", "deadlock": "deadlocked"}
    boxes = {}
    for port, position in positions.items():
        state = causes[tree.cause] if port == tree.root else f"paused {fractions[port]:.0%}"
        frame = {"boxstyle": "round,pad=0.3", "facecolor": "white", "linewidth": 2.5 if port == tree.root else 1.5}
        frame["edgecolor"] = COLOURS[5] if port == tree.root else _PAUSE_COLOURS(fractions[port])
        boxes[port] = axes.text(*position, f"{port}\n{state}", ha="center", va="center", fontsize=8, bbox=frame)
    links = [(branch.port, branch.waits_for, 0.0) for branch in tree.branches if branch.port in positions]
    if tree.cause == "deadlock" and run.deadlock and run.deadlock[1] in positions:
        links.append((tree.root, run.deadlock[1], -0.3))
    for port, onward, bend in links:
        ends = {"patchA": boxes[port].get_bbox_patch(), "patchB": boxes[onward].get_bbox_patch()}
        arrow = {"arrowstyle": "->", "color": "#555555", "connectionstyle": f"arc3,rad={bend}", **ends}
        axes.annotate("", positions[onward], positions[port], arrowprops=arrow)
    axes.set(
        xlim=(min(depth for depth, _ in positions.values()) - 0.5, 0.5), ylim=(height - 0.4, -0.6), xticks=[], yticks=[]
    )
    axes.spines[:].set_visible(False)
    victims = f"\nVictim flows: {listed(list(tree.victims))}" if tree.victims else ""
    axes.set_xlabel(f"Flows that cross the root: {listed(tree.culprits or ['none'])}{victims}")
    return axes


def plot_buffer_budget(run: Run) -> Axes | None:
    """Show the buffer, the headroom, and the PFC and ECN thresholds on one scale."""
    egress = deepest_port(run)
    if egress is None:
        return None
    switch = next(switch for switch in run.switches if switch.name == egress.node)
    ports = [port for port in run.ports if port.node == switch.name]
    ingress = max(ports, key=lambda port: port.ingress_peak_bytes or 0)
    pool = "Shared pool" if len(switch.pool_bytes) == 1 else f"Pool of slice {ingress.slice}"
    candidates = [
        ("Whole buffer", switch.buffer_bytes, COLOURS[6]),
        (pool, switch.pool_bytes[(ingress.slice or 1) - 1], COLOURS[6]),
        (
            "PFC headroom of all ports",
            switch.headroom_bytes or sum(port.headroom_bytes or 0 for port in ports) or None,
            COLOURS[6],
        ),
        (f"Ingress from {ingress.peer}: XOFF threshold, if it fills alone", ingress.xoff_bytes, COLOURS[5]),
        (f"Ingress from {ingress.peer}: headroom above XOFF", ingress.headroom_bytes, COLOURS[5]),
        (f"Ingress from {ingress.peer}: peak buffer use", ingress.ingress_peak_bytes, COLOURS[3]),
        (f"Egress to {egress.peer}: Kmin (marking starts)", egress.kmin_bytes, COLOURS[0]),
        (f"Egress to {egress.peer}: Kmax (all are marked)", egress.kmax_bytes, COLOURS[0]),
        (f"Egress to {egress.peer}: depth with all inputs at XOFF", egress.queue_at_xoff_bytes, COLOURS[0]),
        (f"Egress to {egress.peer}: peak depth after the warmup", egress.queue_max_bytes, COLOURS[3]),
    ]
    bars = [(name, size, colour) for name, size, colour in candidates if size is not None]
    axes = new_axes(f"The buffer of {switch.name}: its size, thresholds and peak use", 1.0 + 0.22 * len(bars))
    drawn = axes.barh(range(len(bars)), [max(bar[1], 1000) / 1000 for bar in bars], color=[bar[2] for bar in bars])
    axes.bar_label(drawn, [format_size(bar[1]) for bar in bars], padding=3)
    axes.set_yticks(range(len(bars)), [bar[0] for bar in bars])
    axes.invert_yaxis()
    axes.set_xscale("log")
    axes.set_xlim(1, max(bar[1] for bar in bars) / 1000 * 4)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlabel("Size (KB, logarithmic scale)")
    return axes
