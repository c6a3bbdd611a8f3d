"""docs/reference/result-keys.md"""

from emu.result_schema.result import StoredResult
from reference_pages.models import page


def render():
    return page(
        "Result keys",
        "Those of `result.json`: see [Results](../guides/results.md). A figure that does not apply is `null`.",
        StoredResult,
        ["Key", "Meaning"],
        lambda model, key: [],
    )
