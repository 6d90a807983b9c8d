"""Reading records of earlier formats. Each step turns one format's `sweep.json` into the next one's.

The steps work on plain JSON, so that no later change to the code can alter them. Reading changes no file:
the next launch of the sweep writes its header in today's format.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

Json = dict[str, Any]


def _from_format_1(header: Json) -> Json:
    """In format 1 the task had the backbone, all arms had one fingerprint, and tables had one scaling."""
    plan = header["plan"]
    inputs = [_input(task.pop("backbone")) for task in plan["tasks"]]
    if all(each == inputs[0] for each in inputs):
        inputs = inputs[:1]
    setups = [plan["source_only"], *(arm[key] for arm in plan["arms"] for key in ("setup", "paper_setting"))]
    for setup in filter(None, setups):
        setup["inputs"] = inputs
        if inputs[0]["kind"] == "table":
            setup["settings"]["column_scaling"] = "source"

    shown = plan["presentation"]
    pairs = pairwise(["", *shown["dataset_flags"]])
    shown["dataset_flags"] = [pair[1] for pair in pairs if "--backbone" not in pair and pair[1] != "--frozen"]
    for launch in header["launches"]:
        launch["code"] = {arm["name"]: launch["code"] for arm in (*plan["arms"], {"name": "source_only"})}
    # If the space gave such an arm no start, format 1 stored one anyway, and did not say whose it was.
    unsure = [arm["name"] for arm in plan["arms"] if not arm["paper_setting"] and len(arm["start"]) == 1]
    return header | {"format": 2, "not_recorded": [f"arms.{name}.search.start" for name in unsure]}


def _input(backbone: Json) -> Json:
    if backbone["name"] == "table":
        return {"kind": "table", "backbone": None}
    return {"kind": "frozen" if backbone["frozen"] else "pixels", "backbone": backbone}


STEPS: dict[int, Callable[[Json], Json]] = {1: _from_format_1}
"""By the format that each one reads."""
