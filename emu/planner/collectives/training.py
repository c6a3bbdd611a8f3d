"""Turns a model's size into each rank's program for a training step.

Ranks count through tensor, then data, then pipeline parallelism. Experts are spread over neighbouring data replicas.
A stage's layers are taken in blocks: each computes, and then communicates for all its layers at once.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import ceil

from emu.core.time import SECOND
from emu.plan.jobs import AWAIT, COMPUTE, LAUNCH, CollectivePlan, Instruction, JobPlan, TrainingPlan
from emu.planner.collectives.layout import SEND, CollectivePlanner
from emu.scenario.limits import MAX_JOB_INSTRUCTIONS
from emu.scenario.schema.jobs import Parallel
from emu.scenario.schema.traffic import Traffic
from emu.scenario.yaml_tree import SettingError

_BLOCKS = 8
_JOB_SAMPLES = 1_000_000
_EXCHANGES_PER_LAYER = 2  # each way: after attention and after the feed-forward part, or to the experts and back
Place = tuple[int, int, int]  # a pipeline stage, a data replica and a tensor shard


class TrainingPlanner:
    def __init__(
        self, entry: Traffic, position: int, ranks: Sequence[str], tflops: float, planner: CollectivePlanner
    ) -> None:
        assert entry.model is not None
        self._entry, self._model, self._position = entry, entry.model, position
        self._planner = planner
        parallel = entry.parallel or Parallel()
        self._tensor, self._stages, self._expert = parallel.tensor, parallel.pipeline, parallel.expert
        self._replicas = self._count_replicas(parallel, len(ranks))
        places = product(range(self._stages), range(self._replicas), range(self._tensor))
        self._hosts: dict[Place, str] = dict(zip(places, ranks, strict=True))
        self._scale, self._steps = entry.scale or 1.0, entry.steps or 1
        self._micro_batches = entry.micro_batches or 1
        layers = self._model.layers / self._stages
        self._blocks = entry.blocks or min(ceil(layers), _BLOCKS)
        self._layers_per_block = layers / self._blocks
        self._tokens = (entry.micro_batch or 1) * self._model.sequence
        self._forward_ps, self._backward_ps = self._block_times_ps(tflops)
        self._collectives: list[CollectivePlan] = []
        self._numbers: dict[tuple[str, ...], int] = {}

    def plan(self) -> JobPlan:
        passes = self._steps * self._micro_batches * self._blocks
        if 10 * passes * len(self._hosts) > MAX_JOB_INSTRUCTIONS:
            raise self._error("so many steps, micro-batches and blocks are too many to hold: use fewer", "blocks")
        programs = {host: tuple(self._step(place)) * self._steps for place, host in self._hosts.items()}
        model = self._model
        training = TrainingPlan(
            steps=self._steps,
            compute_ps=(self._forward_ps + self._backward_ps) * self._blocks * self._micro_batches,
            samples_per_step=self._replicas * self._micro_batches * (self._entry.micro_batch or 1),
            job_samples=self._entry.job_samples or _JOB_SAMPLES,
            parallel={"data": self._replicas, "tensor": self._tensor, "pipeline": self._stages, "expert": self._expert},
            gradient_bytes=round(self._gradient_bytes(1 - model.expert_share + model.expert_share / self._expert)),
        )
        entry, collectives = self._entry, tuple(self._collectives)
        return JobPlan(
            self._position, entry.start, entry.transport == "tcp", collectives, programs, self._scale, training
        )

    def _error(self, message: str, *keys: str) -> SettingError:
        return SettingError(message, ("traffic", self._position, *keys))

    def _count_replicas(self, parallel: Parallel, ranks: int) -> int:
        each = parallel.tensor * parallel.pipeline
        replicas = parallel.data or max(round(ranks / each), 1)
        if replicas * each != ranks:
            message = (
                f"data {replicas} x tensor {parallel.tensor} x pipeline {parallel.pipeline} takes {replicas * each:,} "
                f"ranks, and there are {ranks:,}: change these or `ranks`"
            )
            raise self._error(message, "parallel")
        if parallel.pipeline > self._model.layers:
            raise self._error(f"the model has only {self._model.layers} layers to split", "parallel", "pipeline")
        if replicas % parallel.expert or self._model.experts % parallel.expert:
            message = f"this must divide both the {replicas} data replicas and model.experts, {self._model.experts}"
            raise self._error(message, "parallel", "expert")
        return replicas

    def _block_times_ps(self, tflops: float) -> tuple[int, int]:
        """Forward, a token takes two operations per parameter. Backward as many, and again for those that learn."""
        model = self._model
        active = model.parameters * (1 - model.expert_share * (1 - model.active_experts / model.experts))
        operations = 2 * active * self._tokens / (self._tensor * self._stages * self._blocks)
        forward_ps = operations * self._scale / (tflops * 1e12) * SECOND
        return round(forward_ps), round(forward_ps * (1 + model.trainable))

    def _gradient_bytes(self, share: float) -> float:
        model = self._model
        return model.parameters * share * model.trainable * model.value_size / (self._tensor * self._stages)

    def _step(self, place: Place) -> Iterator[Instruction]:
        """Once the pipeline has filled, each stage alternates between one forward and one backward pass."""
        count = self._micro_batches
        ahead = min(self._stages - 1 - place[0], count)
        gradients = self._gradients(place)
        launches = [(LAUNCH, number) for number in gradients]
        overlaps = self._entry.overlap is not False
        forward, backward = (list(self._pass(place, direction, [])) for direction in (1, -1))
        last_backward = list(self._pass(place, -1, launches * overlaps))
        yield from forward * ahead
        for number in range(count):
            yield from forward * (number + ahead < count)
            yield from backward if number + 1 < count else last_backward
        yield from launches * (self._blocks * (not overlaps))
        yield from ((AWAIT, number) for number in gradients)

    def _pass(self, place: Place, direction: int, after_each_block: list[Instruction]) -> Iterator[Instruction]:
        stage, replica, shard = place
        behind, ahead = ((stage + step, replica, shard) for step in (-direction, direction))
        if behind in self._hosts:
            yield from _blocking(self._handover(behind, place))
        block = [(COMPUTE, self._forward_ps if direction > 0 else self._backward_ps)]
        block += [instruction for number in self._exchanges(place) for instruction in _blocking(number)]
        yield from (block + after_each_block) * self._blocks
        if ahead in self._hosts:
            yield LAUNCH, self._handover(place, ahead)

    def _activation_bytes(self) -> int:
        return self._tokens * self._model.hidden * self._model.value_size

    def _handover(self, sender: Place, receiver: Place) -> int:
        size_bytes = self._activation_bytes() / self._tensor
        return self._number("pipeline", SEND, [sender, receiver], size_bytes, self._micro_batches)

    def _exchanges(self, place: Place) -> Iterator[int]:
        stage, replica, shard = place
        size_bytes = _EXCHANGES_PER_LAYER * self._layers_per_block * self._activation_bytes()
        rounds = 2 * self._blocks * self._micro_batches
        if self._tensor > 1:
            shards = [(stage, replica, each) for each in range(self._tensor)]
            yield self._number("tensor", "all_reduce", shards, size_bytes, rounds)
        if self._expert > 1:
            first = replica - replica % self._expert
            holders = [(stage, each, shard) for each in range(first, first + self._expert)]
            routed_bytes = size_bytes * self._model.active_experts / self._tensor
            yield self._number("expert", "alltoall", holders, routed_bytes, rounds)

    def _gradients(self, place: Place) -> list[int]:
        """An expert's gradients are summed only among the replicas that hold it."""
        stage, replica, shard = place
        apart = self._model.expert_share if self._expert > 1 else 0
        parts = [
            ("gradients", 1 - apart, range(self._replicas)),
            ("expert gradients", apart / self._expert, range(replica % self._expert, self._replicas, self._expert)),
        ]
        return [
            self._number(
                name,
                "all_reduce",
                [(stage, each, shard) for each in replicas],
                self._gradient_bytes(share) / self._blocks,
                self._blocks,
                self._entry.algorithm,
            )
            for name, share, replicas in parts
            if share and len(replicas) > 1
        ]

    def _number(
        self, name: str, op: str, places: list[Place], size_bytes: float, per_step: int, algorithm: str | None = None
    ) -> int:
        key = (name, self._hosts[places[0]], self._hosts[places[1]])
        if key not in self._numbers:
            self._numbers[key] = len(self._collectives)
            ranks, scaled_bytes = [self._hosts[place] for place in places], ceil(size_bytes * self._scale)
            self._collectives.append(
                self._planner.plan(name, op, ranks, scaled_bytes, per_step * self._steps, algorithm)
            )
        return self._numbers[key]


def _blocking(collective: int) -> list[Instruction]:
    return [(LAUNCH, collective), (AWAIT, collective)]
