"""The `nic.cc` section: an algorithm's name and parameters, and the controller that they make."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator

from emu.nic.congestion import dcqcn
from emu.nic.congestion.base import Controller
from emu.nic.congestion.none import NoControl
from emu.scenario import fields
from emu.scenario.fields import Flag, NestedError, Period, Probability, Rate, RateStep, Section, Time
from emu.scenario.units import exact_rate, exact_time


class Algorithm(Section):
    name: Annotated[str, BeforeValidator(str.lower)]

    def controller_factory(self) -> Callable[[float], Controller]:
        raise NotImplementedError


class NoAlgorithm(Algorithm):
    def controller_factory(self) -> Callable[[float], Controller]:
        return NoControl


class Dcqcn(Algorithm):
    profile: Annotated[str, fields.choice(*dcqcn.PROFILES)]
    g: Probability
    initial_alpha: Probability
    alpha_interval: Period
    decrease_interval: Time
    increase_interval: Period
    cnp_interval: Time
    byte_counter: Annotated[int, fields.size(0, 10**12), fields.AS_SIZE]
    fast_recovery_steps: Annotated[int, fields.count(0, 1000)]
    additive_step: RateStep
    hyper_step: RateStep
    min_rate: Rate
    clamp_target: Flag

    @classmethod
    def with_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        profile = dcqcn.PROFILES.get(str(data.get("profile")).lower(), dcqcn.PROFILES["connectx"])
        return {
            "profile": profile.profile,
            "g": profile.g,
            "initial_alpha": profile.initial_alpha,
            "alpha_interval": exact_time(profile.alpha_interval_ps),
            "decrease_interval": exact_time(profile.decrease_interval_ps),
            "increase_interval": exact_time(profile.increase_interval_ps),
            "cnp_interval": exact_time(profile.cnp_interval_ps),
            "byte_counter": profile.byte_counter_bytes,
            "fast_recovery_steps": profile.fast_recovery_steps,
            "additive_step": exact_rate(round(profile.additive_step_bps)),
            "hyper_step": exact_rate(round(profile.hyper_step_bps)),
            "min_rate": exact_rate(round(profile.min_rate_bps)),
            "clamp_target": profile.clamp_target,
        } | data

    def controller_factory(self) -> Callable[[float], Controller]:
        settings = dcqcn.DcqcnSettings(
            profile=self.profile,
            g=self.g,
            initial_alpha=self.initial_alpha,
            alpha_interval_ps=self.alpha_interval,
            decrease_interval_ps=self.decrease_interval,
            increase_interval_ps=self.increase_interval,
            cnp_interval_ps=self.cnp_interval,
            byte_counter_bytes=self.byte_counter,
            fast_recovery_steps=self.fast_recovery_steps,
            additive_step_bps=float(self.additive_step),
            hyper_step_bps=float(self.hyper_step),
            min_rate_bps=float(self.min_rate),
            clamp_target=self.clamp_target,
        )
        return partial(dcqcn.Dcqcn, settings)


ALGORITHMS: dict[str, type[Algorithm]] = {"dcqcn": Dcqcn, "none": NoAlgorithm}


def read_algorithm(value: object) -> Algorithm:
    settings = {"name": "dcqcn"} | value if isinstance(value, dict) else {"name": value}
    name = str(settings["name"]).lower() if settings["name"] is not None else ""
    name = "none" if name in ("off", "false") else name
    if name not in ALGORITHMS:
        raise NestedError(f"unknown algorithm '{name}': {fields.suggest(name, ALGORITHMS)}", ("name",))
    return ALGORITHMS[name].model_validate(settings | {"name": name})
