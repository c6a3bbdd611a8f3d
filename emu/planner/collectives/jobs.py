"""Plans the traffic entries that are jobs, and finds the connections that their messages need."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from emu.core.time import SECOND
from emu.plan.enums import Transport
from emu.plan.jobs import AWAIT, LAUNCH, Channel, JobPlan, ServerPlan
from emu.plan.model import Plan
from emu.planner.collectives.layout import Chunking, CollectivePlanner, scaled_chunk_bytes
from emu.planner.collectives.scaling import ScaleChecker
from emu.planner.collectives.training import TrainingPlanner
from emu.planner.topology import Topology
from emu.scenario import limits, units
from emu.scenario.fields import parse_node_names
from emu.scenario.patterns.base import JobPattern
from emu.scenario.patterns.collectives import AllToAll, CollectivePattern, ParameterServer
from emu.scenario.patterns.context import FlowSpec, Subflow
from emu.scenario.patterns.training import Training
from emu.scenario.schema.scenario import Scenario
from emu.scenario.yaml_tree import SettingError
from emu.wording import counted

_TOO_MANY_QUEUE_PAIRS = f"this passes the limit of {limits.MAX_FLOWS:,} queue pairs: use fewer ranks, channels or qps"
_MAX_COMPUTE_PS = 10**6 * SECOND


def plan_server(scenario: Scenario, topology: Topology) -> ServerPlan:
    server = scenario.server
    if len(topology.hosts) % server.gpus:
        message = (
            f"each GPU is a host, and the fabric's {len(topology.hosts):,} hosts do not make whole servers of this size"
        )
        raise SettingError(message, ("server", "gpus"))
    return ServerPlan(
        server_of={host: position // server.gpus for position, host in enumerate(topology.hosts)},
        link_rate_bps=server.link_rate,
        link_latency_ps=server.link_latency,
        step_overhead_ps=server.step_overhead,
        tcp_rate_bps=server.tcp.cores * server.tcp.core_rate,
        tcp_latency_ps=server.tcp.latency,
    )


def plan_jobs(
    scenario: Scenario, topology: Topology, server: ServerPlan
) -> tuple[list[JobPlan], dict[int, list[FlowSpec]]]:
    """The jobs, and their flows by position in `traffic`. The size limits apply to all jobs together."""
    jobs: list[JobPlan] = []
    flows: dict[int, list[FlowSpec]] = {}
    queue_pairs = instructions = 0
    for position, entry in enumerate(scenario.traffic):
        if not isinstance(entry, JobPattern):
            continue
        if isinstance(entry, Training) and any(job.training for job in jobs):
            message = "a result has one `training`: give this job's traffic as collectives instead"
            raise SettingError(message, ("traffic", position, "pattern"))
        taken = {collective.name for job in jobs for collective in job.collectives}
        planner = _JobPlanner(scenario, position, entry, topology, server)
        jobs.append(planner.plan(taken))
        planner.check_size(jobs[-1])
        instructions += 2 * entry.repeat if isinstance(entry, CollectivePattern) else 0
        if instructions > limits.MAX_JOB_INSTRUCTIONS:
            message = f"the collectives pass the limit of {limits.MAX_JOB_INSTRUCTIONS // 2:,} rounds between them"
            raise SettingError(message, ("traffic", position, "repeat"))
        flows[position] = []
        for flow in _flows_of(jobs[-1], entry, server):
            flows[position].append(flow)
            if (queue_pairs := queue_pairs + len(flow.subflows)) > limits.MAX_FLOWS:
                raise SettingError(_TOO_MANY_QUEUE_PAIRS, ("traffic", position))
    return jobs, flows


def check_scales(scenario: Scenario, topology: Topology, plan: Plan) -> Plan:
    """Refuse a scale that would distort a step's time, and record the collectives whose own times it distorts."""
    jobs = list(plan.jobs)
    for number, job in enumerate(plan.jobs):
        entry = scenario.traffic[job.entry]
        if isinstance(entry, Training) and entry.scale < 1:
            full_size = entry.model_copy(update={"scale": 1.0})
            unscaled = _JobPlanner(scenario, job.entry, full_size, topology, plan.server).plan(set())
            checker = ScaleChecker(plan, unscaled, entry.chunk, entry.overlap)
            checker.check(job.scale)
            jobs[number] = replace(job, distorted_collectives=checker.distorted_collectives(job.scale))
    return replace(plan, jobs=tuple(jobs)) if any(job.distorted_collectives for job in jobs) else plan


def _flows_of(job: JobPlan, entry: JobPattern, server: ServerPlan) -> Iterator[FlowSpec]:
    """A flow per pair of hosts in different servers. Each message is split over the queue pairs of its channel."""
    messages: dict[Channel, Counter[int]] = defaultdict(Counter)  # counted by size
    for collective in job.collectives:
        for group in collective.groups:
            for channel, count in group.channel_messages():
                if not server.in_same_server(*channel[:2]):
                    messages[channel][group.message_bytes] += count * collective.rounds
    channels: dict[tuple[str, str], list[int]] = defaultdict(list)
    for src, dst, number in messages:
        channels[src, dst].append(number)
    for (src, dst), numbers in channels.items():
        subflows = tuple(subflow for n in numbers for subflow in _subflows(messages[src, dst, n], entry.qps, n))
        name = f"{entry.name}-{src}-{dst}" if entry.name else None
        yield FlowSpec(
            src, dst, sum(subflow.size_bytes or 0 for subflow in subflows), job.start_ps, name, subflows=subflows
        )


def _subflows(counts: Counter[int], qps: int, channel: int) -> Iterator[Subflow]:
    queue_pairs = min(qps, *counts)
    for number in range(queue_pairs):
        parts = [((size + number) // queue_pairs, count) for size, count in counts.items()]
        yield Subflow(sum(size * count for size, count in parts), max(parts)[0], channel)


class _JobPlanner:
    def __init__(
        self, scenario: Scenario, position: int, entry: JobPattern, topology: Topology, server: ServerPlan
    ) -> None:
        self._scenario = scenario
        self._position = position
        self._entry = entry
        self._hosts = topology.hosts
        scaled_bytes = scaled_chunk_bytes(entry.chunk, entry.scale if isinstance(entry, Training) else 1)
        self._planner = CollectivePlanner(topology, server, Chunking(entry.channels, scaled_bytes, entry.chunk))

    def plan(self, taken_names: set[str]) -> JobPlan:
        entry, ranks = self._entry, self._ranks()
        self._check_settings(len(ranks))
        try:
            if isinstance(entry, Training):
                return TrainingPlanner(entry, self._position, ranks, self._scenario.server.tflops, self._planner).plan()
            assert isinstance(entry, CollectivePattern)
            return self._plan_collective(entry, ranks, taken_names)
        except ValueError as error:
            raise self._error(str(error), "algorithm") from None

    def _error(self, message: str, *keys: str) -> SettingError:
        return SettingError(message, ("traffic", self._position, *keys))

    def _plan_collective(self, entry: CollectivePattern, ranks: list[str], taken_names: set[str]) -> JobPlan:
        parameter_servers = self._named_hosts(entry.servers, "to") if isinstance(entry, ParameterServer) else []
        if entry.ranks is None:
            ranks = [host for host in ranks if host not in parameter_servers]
        if not ranks or len({*ranks, *parameter_servers}) < 2:
            raise self._error("a collective needs at least two hosts", "ranks")
        name = entry.name or entry.pattern
        name += f"-{self._position + 1}" * (name in taken_names)
        collective = self._planner.plan(
            name, entry.pattern, ranks, entry.size, entry.repeat, entry.all_reduce_algorithm, parameter_servers
        )
        programs = dict.fromkeys(ranks, ((LAUNCH, 0), (AWAIT, 0)) * entry.repeat)
        return JobPlan(self._position, entry.start, entry.transport == Transport.TCP, (collective,), programs)

    def _ranks(self) -> list[str]:
        """`ranks` names hosts, or is a number N that stands for the first N hosts."""
        value = self._entry.ranks
        if not str(value).strip().isdecimal():
            return self._named_hosts(value, "ranks")
        count = int(str(value).strip()[:20])
        if not 0 < count <= len(self._hosts):
            raise self._error(
                f"{count:,} ranks do not fit the fabric, which has {counted(len(self._hosts), 'host')} of one GPU and "
                f"NIC each: use 1 to {len(self._hosts):,}, or a larger fabric",
                "ranks",
            )
        return self._hosts[:count]

    def _named_hosts(self, value: object, key: str) -> list[str]:
        if value in (None, "all"):
            return self._hosts
        try:
            names = parse_node_names(value)
        except ValueError as error:
            raise self._error(f"expected hosts such as h1..h8 or [h1, h3]: {error}", key) from None
        known = set(self._hosts)
        if unknown := [name for name in names if name not in known]:
            hosts = f"{self._hosts[0]} to {self._hosts[-1]}" if self._hosts else "none"
            raise self._error(f"these do not fit the fabric: it has no {unknown[0]}, and its hosts are {hosts}", key)
        name, times = Counter(names).most_common(1)[0]
        if times > 1:
            raise self._error(f"{name} is named {times} times, and has one GPU", key)
        return names

    def _check_settings(self, ranks: int) -> None:
        entry, scenario = self._entry, self._scenario
        if scenario.duration is not None and entry.start >= scenario.duration:
            raise self._error(f"the run ends before this job starts, at {units.exact_time(scenario.duration)}", "start")
        sums_in_switches = entry.all_reduce_algorithm == "in-network"
        if sums_in_switches and (entry.transport == Transport.TCP or scenario.fabric.overlay != "none"):
            raise self._error("a switch sums only RoCE, outside any tunnel: use another algorithm", "algorithm")
        if ranks * self._peers_per_rank(ranks) * (entry.channels or 1) * entry.qps > limits.MAX_FLOWS:
            raise self._error(_TOO_MANY_QUEUE_PAIRS)

    def _peers_per_rank(self, ranks: int) -> int:
        """How many hosts each rank sends to, if that grows with the job. Rings and trees are counted after planning."""
        entry = self._entry
        if isinstance(entry, ParameterServer):
            return len(self._named_hosts(entry.servers, "to"))
        if isinstance(entry, AllToAll):
            return ranks - 1
        if isinstance(entry, Training):
            return max(min(entry.parallel.expert, ranks) - self._scenario.server.gpus, 0)
        return 0

    def check_size(self, job: JobPlan) -> None:
        if (training := job.training) and (
            training.compute_ps * training.steps * training.parallel["pipeline"] > _MAX_COMPUTE_PS
        ):
            raise self._error("this would compute for over a million seconds: use more ranks, or `scale`", "model")
        groups = [group for collective in job.collectives for group in collective.groups]
        messages = job.messages
        waiting = max(
            (
                len(group.layout.initial_pieces(group.rank_count - 1)) * group.rank_count * group.chunks
                for group in groups
            ),
            default=0,
        )
        for count, limit in ((messages, limits.MAX_JOB_MESSAGES), (waiting, limits.MAX_WAITING_MESSAGES)):
            if count > limit:
                remedy = "a smaller `scale`" if job.training else "a smaller size"
                when = " at once" * (count != messages)
                message = f"this makes {count:,} messages{when}, and the limit is {limit:,}"
                raise self._error(f"{message}: use {remedy}, a larger `chunk` or fewer channels")
