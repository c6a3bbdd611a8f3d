"""Plans a scenario's variants. Everything that can be wrong with the input is found here, before any engine starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from emu.errors import InputError
from emu.plan.controller import ControllerClasses
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.build import make_plan
from emu.planner.controllers import find_controller_classes
from emu.planner.ports import ports_without_settings
from emu.planner.topology import build_topology
from emu.scenario.expectations import Expectation, MetricRef
from emu.scenario.fields import suggest
from emu.scenario.schema.fabric import Fabric
from emu.scenario.schema.scenario import Scenario
from emu.scenario.schema.server import Server
from emu.scenario.source import ScenarioSource, Setting, masked_setting_notes
from emu.scenario.validation import read_expectations, read_quotients, validate, validate_overridden
from emu.scenario.wildcards import matching
from emu.scenario.yaml_tree import SettingError, YamlNode


@dataclass(frozen=True)
class Variant:
    """One variant of a scenario, validated and planned."""

    name: str
    scenario: Scenario
    plan: Plan
    controllers: ControllerClasses
    expectations: tuple[Expectation, ...]
    quotients: tuple[tuple[MetricRef, ...], ...]  # the metrics to compare with each entry of `published`


class Experiment:
    """A scenario, checked and ready to run, with the variants and settings that were asked for."""

    def __init__(
        self, source: ScenarioSource, only: Sequence[str], settings: Sequence[Setting], seed: int | None
    ) -> None:
        self.source = source
        self.settings = settings
        self._only = only
        self._variants = plan_variants(source, only, settings, seed)

    @property
    def name(self) -> str:
        return self._variants[0].scenario.name

    @property
    def variants(self) -> dict[str, dict[str, Any]]:
        """Every setting of each variant, as a scenario file would hold it."""
        return {variant.name: variant.scenario.as_document() for variant in self._variants}

    def __repr__(self) -> str:
        return f"<emu.Experiment {self.name!r}: {', '.join(variant.name for variant in self._variants)}>"

    def planned_variants(self, seed_offset: int = 0) -> list[Variant]:
        """The variants with their plans, each with `seed_offset` added to its seed. For use inside emu."""
        if not seed_offset:
            return self._variants
        by_seed = {
            seed: plan_variants(self.source, self._only, self.settings, seed + seed_offset)
            for seed in {variant.plan.seed for variant in self._variants}
        }
        return [by_seed[variant.plan.seed][position] for position, variant in enumerate(self._variants)]


def plan_variants(
    source: ScenarioSource, only: Sequence[str] = (), settings: Sequence[Setting] = (), seed: int | None = None
) -> list[Variant]:
    """Plan the variants named in `only`, or all of them, with the settings and the seed applied to each."""
    if seed is not None:
        settings = [*settings, ("seed", YamlNode(str(seed), "--seed"))]
    trees, variants = {}, []
    for name in dict.fromkeys(only or source.variant_names):
        trees[name] = source.tree(name, settings)
        variants.append(_plan_variant(source, name, trees[name]))
    plans = {variant.name: variant.plan for variant in variants}
    for variant in variants:
        _check_expected_rows(variant, trees[variant.name], plans)
    return variants


def fabric_ports(tree: YamlNode, folder: Path) -> list[PortPlan]:
    """The ports of a scenario that is not validated yet, without their settings. Empty if its fabric is wrong."""
    try:
        fabric, server = validate(Fabric, tree, ("fabric",)), validate(Server, tree, ("server",))
        return ports_without_settings(build_topology(fabric, server.gpus, folder, []))
    except (InputError, SettingError):  # the error is reported when the whole scenario is validated
        return []


def _plan_variant(source: ScenarioSource, name: str, tree: YamlNode) -> Variant:
    scenario = validate(Scenario, tree, (), source.plugins)
    try:
        plan = make_plan(scenario, source.folder, partial(validate_overridden, tree, source.plugins))
    except SettingError as error:
        raise error.to_input_error(tree) from None
    if notes := [*masked_setting_notes(tree), *source.imports.notes(plan)]:
        plan = replace(plan, notes=(*plan.notes, *dict.fromkeys(notes)))
    expectations = read_expectations(scenario, tree, source.variant_names)
    controllers = find_controller_classes(plan, source.plugins)
    return Variant(
        name, scenario, plan, controllers, expectations, read_quotients(scenario, tree, source.variant_names)
    )


def _check_expected_rows(variant: Variant, tree: YamlNode, plans: dict[str, Plan]) -> None:
    """An expectation about a flow or port that does not exist would fail only after the whole run."""
    for node, expectation in zip(tree.list_at("expect"), variant.expectations, strict=True):
        for figure in expectation.metrics:
            plan = plans.get(figure.variant or variant.name)
            if plan is None or figure.table == "summary":
                continue
            collectives = [
                collective for job in plan.jobs for collective in job.collectives if not collective.is_point_to_point
            ]
            tables: dict[str, Sequence[Any]] = {"flows": plan.connections, "ports": plan.ports}
            names = [row.name for row in tables.get(figure.table, collectives)]
            if not matching(figure.row, names):
                hint = suggest(figure.row, names)
                raise node.error(("expect",), f"there is no {figure.table[:-1]} '{figure.row}': {hint}")
