"""Loads a scenario's variants. All that can be wrong with the input is found here, before any engine starts."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from emu.errors import InputError
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.build import make_plan
from emu.planner.collectives.layout import SEND
from emu.planner.ports import ports_without_settings
from emu.planner.topology import build_topology
from emu.scenario import fields, yaml_tree
from emu.scenario.expectations import Expectation, MetricRef, parse_expectation, parse_quotient
from emu.scenario.files.text import normalize_text, read_text
from emu.scenario.limits import MAX_FILE_BYTES, MAX_NAME_LENGTH, MAX_VARIANTS
from emu.scenario.merging import ImportedSettings, VariantSettings, merge_setting, with_overrides
from emu.scenario.plugins import Plugins, PluginSource
from emu.scenario.schema.jobs import Server
from emu.scenario.schema.scenario import Fabric, Nic, Scenario
from emu.scenario.schema.switch import Switch
from emu.scenario.shipped import find_scenario, is_shipped
from emu.scenario.units import describe, parse_count
from emu.scenario.wildcards import matching
from emu.scenario.yaml_tree import KeyPath, Precedence, SettingError, YamlNode

DEFAULT_VARIANT = "default"
Setting = tuple[str, YamlNode]  # a dotted key and its value
_Section = TypeVar("_Section", bound=fields.SchemaModel)


@dataclass(frozen=True)
class Variant:
    name: str
    scenario: Scenario
    plan: Plan
    expectations: tuple[Expectation, ...]
    quotients: tuple[tuple[MetricRef, ...], ...]  # ours, for each of the scenario's `published`


class ScenarioSource:
    """A scenario's text, read once, from which variants are made for any seed."""

    def __init__(
        self,
        root: YamlNode,
        folder: Path,
        name: str,
        plugins: Iterable[PluginSource] = (),
        imports: ImportedSettings | None = None,
    ) -> None:
        if not isinstance(root.value, dict):
            raise root.error(
                (), f"a scenario is a map with the keys fabric and traffic, not {describe(root.to_python())}"
            )
        keys = {"name": replace(root, value=name[:MAX_NAME_LENGTH])} | root.value
        self._changes = _variant_changes(keys.pop("variants", None))
        self._root = replace(root, value=keys)
        self._folder = folder
        self.plugins = Plugins(plugins)
        self.imports = imports or ImportedSettings()

    @classmethod
    def from_file(
        cls, name_or_path: str, plugins: Iterable[PluginSource] = (), imports: ImportedSettings | None = None
    ) -> "ScenarioSource":
        path = find_scenario(name_or_path)
        root = yaml_tree.parse_yaml(read_text(path, MAX_FILE_BYTES), str(path))
        return cls(root, path.parent, path.stem, plugins, imports)

    @property
    def variant_names(self) -> list[str]:
        return list(self._changes)

    @property
    def is_shipped(self) -> bool:
        return is_shipped(self._root.source)

    def with_variants(self, changes: dict[str, dict[str, YamlNode]]) -> "ScenarioSource":
        """The same scenario, with these variants instead of its own."""
        other = copy(self)
        other._changes = changes
        return other

    def changes_of(self, variant: str) -> dict[str, YamlNode]:
        if variant not in self._changes:
            hint = fields.suggest(variant, self._changes)
            raise InputError(f"--variant {variant}: {self._root.source} has no such variant: {hint}")
        return self._changes[variant]

    def switch_keys(self, variant: str, settings: Sequence[Setting]) -> list[str]:
        """Those that the variant and the settings change."""
        return VariantSettings(self.changes_of(variant), settings).switch_keys()

    def tree(self, variant: str, settings: Sequence[Setting]) -> YamlNode:
        """With every layer applied, and nothing checked yet."""
        changes = VariantSettings(self.changes_of(variant), settings)
        return with_overrides(self.imports.apply(self._root, changes, self._ports_of), changes.scoped_entries())

    def _ports_of(self, tree: YamlNode) -> list[PortPlan]:
        try:
            fabric, server = self._read(Fabric, tree, ("fabric",)), self._read(Server, tree, ("server",))
            return ports_without_settings(build_topology(fabric, server.gpus, self._folder, []))
        except (InputError, SettingError):  # it is reported when the whole scenario is checked
            return []

    def named_files(self, tree: YamlNode) -> dict[str, Path]:
        """Each key that may name a data file, and the path that it would have."""
        traffic = tree.find(("traffic",))
        single = traffic is not None and isinstance(traffic.value, dict)
        entries = [("traffic",) if single else ("traffic", n) for n in range(len(traffic.as_list() if traffic else []))]
        keys: list[KeyPath] = [("fabric", "file"), *((*entry, key) for entry in entries for key in ("file", "sizes"))]
        found = {".".join(map(str, key)): tree.find(key) for key in keys}
        return {key: self._folder / node.value for key, node in found.items() if node and isinstance(node.value, str)}

    def variants(
        self, only: Sequence[str] = (), settings: Sequence[Setting] = (), seed: int | None = None
    ) -> list[Variant]:
        """Those named in `only`, or all, with the settings and the seed laid over each."""
        if seed is not None:
            settings = [*settings, ("seed", YamlNode(str(seed), "--seed"))]
        trees, variants = {}, []
        for name in dict.fromkeys(only or self._changes):
            trees[name] = self.tree(name, settings)
            variants.append(self._validate(name, trees[name]))
        for variant in variants:
            _check_rows(variant, trees[variant.name], {variant.name: variant.plan for variant in variants})
        return variants

    def _validate(self, name: str, tree: YamlNode) -> Variant:
        scenario = self._read(Scenario, tree, ())
        try:
            plan = make_plan(scenario, self._folder, partial(self._with_overrides, tree))
        except SettingError as error:
            raise error.to_input_error(tree) from None
        if notes := [*_masked_settings(tree), *self.imports.notes(plan)]:
            plan = replace(plan, notes=(*plan.notes, *dict.fromkeys(notes)))
        expectations = []
        for node, text in zip(_nodes(tree, "expect"), scenario.expect, strict=True):
            try:
                expectations.append(parse_expectation(text, self._changes))
            except ValueError as error:
                raise node.error(("expect",), str(error)) from None
        quotients = []
        for node, published in zip(_nodes(tree, "published"), scenario.published, strict=True):
            try:
                quotients.append(parse_quotient(published.figure, self._changes))
            except ValueError as error:
                raise node.error(("published", "figure"), str(error)) from None
        return Variant(name, scenario, plan, tuple(expectations), tuple(quotients))

    def _with_overrides(self, tree: YamlNode, section: str, positions: tuple[int, ...]) -> Switch | Nic:
        overrides = tree.nearest(("overrides",)).as_list()
        for position in positions:
            settings = overrides[position].value
            assert isinstance(settings, dict)
            for key, node in settings.items():
                if key.partition(".")[0] == section:
                    tree = merge_setting(tree, key, node, Precedence.OVERRIDE)
        return self._read(Switch, tree, (section,)) if section == "switch" else self._read(Nic, tree, (section,))

    def _read(self, section: type[_Section], tree: YamlNode, path: KeyPath) -> _Section:
        node = tree.nearest(path)
        try:
            return section.model_validate(
                {} if path and node is tree else node.to_python(), context={"plugins": self.plugins}
            )
        except ValidationError as error:
            raise setting_error(error, path).to_input_error(tree) from None


class Experiment:
    """A scenario, checked and ready to run, with the variants and settings that were asked for."""

    def __init__(
        self, source: ScenarioSource, only: Sequence[str], settings: Sequence[Setting], seed: int | None
    ) -> None:
        self._source = source
        self._settings = settings
        self._variants_for = partial(source.variants, only, settings)
        self._variants = self._variants_for(seed)

    @property
    def name(self) -> str:
        return self._variants[0].scenario.name

    @property
    def variants(self) -> dict[str, dict[str, Any]]:
        """Every setting of each variant, as a scenario file would hold it."""
        return {variant.name: variant.scenario.as_document() for variant in self._variants}

    def __repr__(self) -> str:
        return f"<emu.Experiment {self.name!r}: {', '.join(variant.name for variant in self._variants)}>"

    def _reseeded(self, seeds_on: int) -> list[Variant]:
        """The variants, each with a seed so much higher than its own."""
        if not seeds_on:
            return self._variants
        by_seed = {seed: self._variants_for(seed + seeds_on) for seed in {each.plan.seed for each in self._variants}}
        return [by_seed[each.plan.seed][position] for position, each in enumerate(self._variants)]


def _variant_changes(variants: YamlNode | None) -> dict[str, dict[str, YamlNode]]:
    if variants is None or not variants.value:
        return {DEFAULT_VARIANT: {}}
    if not isinstance(variants.value, dict):
        raise variants.error(("variants",), "expected a map from each variant's name to its settings")
    if len(variants.value) > MAX_VARIANTS:
        raise variants.error(("variants",), f"{len(variants.value)} variants pass the limit of {MAX_VARIANTS}")
    changes = {}
    for key, node in variants.value.items():
        if isinstance(node.value, list | str):
            raise node.error(("variants", key), "expected a map of settings, such as {switch.ecn: off}")
        try:
            name = fields.parse_name(key)
        except ValueError as error:
            raise node.error(("variants", key), str(error)) from None
        if name in changes:
            raise node.error(("variants", key), "this variant is repeated: rename one")
        changes[name] = node.value or {}
    return changes


def base_seed(tree: YamlNode) -> int:
    node = tree.find(("seed",))
    try:
        return parse_count(node.value) if node else 1
    except ValueError as error:
        raise tree.nearest(("seed",)).error(("seed",), str(error)) from None


def parse_setting(setting: str) -> Setting:
    """From `--set KEY=VALUE`."""
    key, equals, value = normalize_text(setting).partition("=")
    source = f"--set {setting}"
    if not equals:
        raise InputError(f"{source}: expected KEY=VALUE, such as switch.ecn.kmin=150KB")
    return key.strip(), yaml_tree.parse_yaml(value, source, numbered=False)


def _masked_settings(tree: YamlNode) -> Iterator[str]:
    overrides = tree.find(("overrides",))
    for entry in overrides.as_list() if overrides else ():
        for key, node in entry.leaves():
            masked = tree.nearest(tuple(key.split(".")))
            if (
                masked.precedence == Precedence.SET_OPTION
                and node.precedence not in (Precedence.IMPORTED, Precedence.SET_OPTION)
                and not isinstance(masked.value, dict)
            ):
                where = entry.nearest(("where",)).to_python()
                yield f"{masked.source} does not reach {where}, where `overrides` sets {key}."


def _nodes(tree: YamlNode, key: str) -> list[YamlNode]:
    node = tree.find((key,))
    return node.as_list() if node else []


def setting_error(error: ValidationError, section: KeyPath) -> SettingError:
    first = error.errors()[0]
    path = (*section, *first["loc"])
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, fields.FieldError):
        return SettingError(str(cause), *(path + nested for nested in cause.paths))
    messages = {
        "missing": "this key is required: add it",
        "list_type": f"expected a list, not {describe(first['input'])}",
        "dict_type": f"expected a map, not {describe(first['input'])}",
        "none_required": "variants are defined at the top of the file only",
    }
    return SettingError(str(cause) if cause else messages.get(first["type"], first["msg"]), path)


def _check_rows(variant: Variant, tree: YamlNode, plans: dict[str, Plan]) -> None:
    """An expectation about a flow or port that does not exist would fail only after the whole run."""
    for node, expectation in zip(_nodes(tree, "expect"), variant.expectations, strict=True):
        for figure in expectation.figures:
            plan = plans.get(figure.variant or variant.name)
            if plan is None or figure.table == "summary":
                continue
            collectives = [each for job in plan.jobs for each in job.collectives if each.op != SEND]
            tables: dict[str, Sequence[Any]] = {"flows": plan.connections, "ports": plan.ports}
            names = [row.name for row in tables.get(figure.table, collectives)]
            if not matching(figure.row, names):
                hint = fields.suggest(figure.row, names)
                raise node.error(("expect",), f"there is no {figure.table[:-1]} '{figure.row}': {hint}")
