"""Workloads' figures as tables: alone, or under two sets of values with the difference."""

from collections.abc import Iterator, Sequence

from emu.report.tables import ABSENT, Table
from emu.studies.schema.performance import Performance
from emu.studies.workloads.metrics import METRICS
from emu.studies.workloads.workload import OWN_TRAFFIC

OWN_TRAFFIC_ONLY = "This was judged on your own traffic alone. What the values do to other traffic is not known."
NOT_MODELLED = (
    "A vendor's own buffer accounting, cell metadata and scheduling, beyond the settings that are shown.",
    "Marking on an averaged queue, and WRED's drops.",
    "A NIC's firmware beyond its documented DCQCN parameters, its PCIe link, and the host's memory.",
    "Traffic other than the workloads that are shown.",
)


def title_of(workload: Performance) -> str:
    name = workload.scenario.removeprefix("the ")
    return name[0].upper() + name[1:] if workload.kind != "own" or name == OWN_TRAFFIC else workload.scenario


def _figures(workload: Performance) -> Iterator[tuple[str, float | None, str]]:
    """Each figure's title, its mean if a relative change of it says something, and its text."""
    for each in workload.measurements:
        metric = METRICS[each.metric]
        mean = metric.mean(each.values)
        yield metric.title + f", {each.part}" * bool(each.part), mean, metric.show(mean)
    if not workload.measurements:
        yield "goodput", workload.goodput_gbps, f"{workload.goodput_gbps:.1f} Gb/s"
    yield "pause time", None, f"{workload.pause_fraction:.1%}"
    yield "drops", None, _count(workload.drops)
    yield "unfinished flows", None, _count(workload.unfinished * (workload.kind != "victim"))


def _count(mean: float) -> str:
    return f"{mean:.1f}" if 0 < mean < 1 else f"{mean:,.0f}"


def _is_nothing(text: str) -> bool:
    return text in ("0", "0.0%")


def workload_table(workloads: Sequence[Performance]) -> Table:
    rows = []
    for workload in workloads:
        figures = {title: text for title, _, text in _figures(workload)}
        counts = [figures.pop("pause time"), figures.pop("drops")]
        for number, (title, text) in enumerate(item for item in figures.items() if item != ("unfinished flows", "0")):
            rows.append([title_of(workload), title, text, *counts] if not number else ["", title, text, "", ""])
    return Table(["Workload", "Figure", "Mean", "Pause time", "Drops"], rows)


def difference_table(before: Sequence[Performance], after: Sequence[Performance], titles: tuple[str, str]) -> Table:
    """Pause time and drops have a row only where one side has some."""
    rows = []
    for old, new in zip(before, after, strict=True):
        name = title_of(old) + f", on {old.engine}" * (old.engine != before[0].engine)
        was, now = ({title: (mean, text) for title, mean, text in _figures(each)} for each in (old, new))
        for title in was | now:
            (old_mean, old_text), (new_mean, new_text) = (side.get(title, (None, ABSENT)) for side in (was, now))
            if not (_is_nothing(old_text) and _is_nothing(new_text)):
                change = f"{round(new_mean / old_mean - 1, 3) or 0:+.1%}" if old_mean and new_mean is not None else ""
                rows.append([name, title, old_text, new_text, change])
                name = ""
    return Table(["Workload", "Figure", *titles, "Difference"], rows)
