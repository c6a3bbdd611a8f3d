"""Loads a scenario's variants. All that can be wrong with the input is found here, before any engine starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import ValidationError

from emu.errors import InputError
from emu.scenario import document, fields
from emu.scenario.document import KeyPath, Node, SettingError
from emu.scenario.expect import Expectation, matching, parse_expectation
from emu.scenario.layers import overlay
from emu.scenario.limits import MAX_FILE_BYTES, MAX_NAME_LENGTH, MAX_VARIANTS
from emu.scenario.plan import Plan
from emu.scenario.planner import make_plan
from emu.scenario.schema import Scenario
from emu.scenario.shipped import find_scenario
from emu.scenario.text import clean, read_text
from emu.scenario.units import describe

DEFAULT_VARIANT = "default"


@dataclass(frozen=True)
class Variant:
    name: str
    scenario: Scenario
    plan: Plan
    expectations: tuple[Expectation, ...]


def load_variants(
    name_or_path: str, only: Sequence[str] = (), settings: Sequence[str] = (), seed: int | None = None
) -> list[Variant]:
    """The variants named in `only`, or all, with `--set`'s KEY=VALUE settings and the seed laid over each."""
    path = find_scenario(name_or_path)
    root = document.parse(read_text(path, MAX_FILE_BYTES), str(path))
    if not isinstance(root.value, dict):
        raise root.error((), f"a scenario is a map with the keys fabric and traffic, not {describe(root.plain())}")
    keys = {"name": replace(root, value=path.stem[:MAX_NAME_LENGTH])} | root.value
    changes = _variant_changes(keys.pop("variants", None))
    for name in only:
        if name not in changes:
            raise InputError(f"--variant {name}: {path} has no such variant: {fields.suggest(name, changes)}")
    overrides = [_read_setting(setting) for setting in settings]
    if seed is not None:
        overrides.append(("seed", Node(str(seed), "--seed")))
    trees = {name: _layered(replace(root, value=keys), changes[name], overrides) for name in only or changes}
    variants = [_validate(name, tree, list(changes)) for name, tree in trees.items()]
    for variant in variants:
        _check_rows(variant, trees[variant.name], {variant.name: variant.plan for variant in variants})
    return variants


def _variant_changes(variants: Node | None) -> dict[str, dict[str, Node]]:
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
            name = fields.read_name(key)
        except ValueError as error:
            raise node.error(("variants", key), str(error)) from None
        if name in changes:
            raise node.error(("variants", key), "this variant is repeated: rename one")
        changes[name] = node.value or {}
    return changes


def _read_setting(setting: str) -> tuple[str, Node]:
    key, equals, value = clean(setting).partition("=")
    source = f"--set {setting}"
    if not equals:
        raise InputError(f"{source}: expected KEY=VALUE, such as switch.ecn.kmin=150KB")
    return key.strip(), document.parse(value, source, numbered=False)


def _layered(tree: Node, changes: dict[str, Node], overrides: list[tuple[str, Node]]) -> Node:
    for key, node in changes.items():
        if key == "expect":
            node = replace(node, value=_expect_nodes(tree) + _items(node))
        tree = overlay(tree, key, node, layer=1)
    for key, node in overrides:
        tree = overlay(tree, key, node, layer=2)
    return tree


def _items(node: Node) -> list[Node]:
    return node.value if isinstance(node.value, list) else [] if node.value is None else [node]


def _expect_nodes(tree: Node) -> list[Node]:
    node = tree.nearest(("expect",))
    return [] if node is tree else _items(node)


def _validate(name: str, tree: Node, variant_names: list[str]) -> Variant:
    try:
        scenario = Scenario.model_validate(tree.plain())
        plan = make_plan(scenario)
    except ValidationError as error:
        raise _setting_error(error).located(tree) from None
    except SettingError as error:
        raise error.located(tree) from None
    expectations = []
    for node, text in zip(_expect_nodes(tree), scenario.expect, strict=True):
        try:
            expectations.append(parse_expectation(text, variant_names))
        except ValueError as error:
            raise node.error(("expect",), str(error)) from None
    return Variant(name, scenario, plan, tuple(expectations))


def _setting_error(error: ValidationError) -> SettingError:
    first = error.errors()[0]
    path: KeyPath = tuple(first["loc"])
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, fields.NestedError):
        return SettingError(str(cause), *(path + nested for nested in cause.paths))
    messages = {
        "missing": "this key is required: add it",
        "list_type": f"expected a list, not {describe(first['input'])}",
        "dict_type": f"expected a map, not {describe(first['input'])}",
        "none_required": "variants are defined at the top of the file only",
    }
    return SettingError(str(cause) if cause else messages.get(first["type"], first["msg"]), path)


def _check_rows(variant: Variant, tree: Node, plans: dict[str, Plan]) -> None:
    """An expectation about a flow or port that does not exist would fail only after the whole run."""
    for node, expectation in zip(_expect_nodes(tree), variant.expectations, strict=True):
        for figure in expectation.figures:
            plan = plans.get(figure.variant or variant.name)
            if plan is None or figure.table == "summary":
                continue
            names = [row.name for row in (plan.flows if figure.table == "flows" else plan.ports)]
            if not matching(figure.row, names):
                hint = fields.suggest(figure.row, names)
                raise node.error(("expect",), f"there is no {figure.table[:-1]} '{figure.row}': {hint}")
