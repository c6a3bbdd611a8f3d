"""Marks predictions and answers, read as people type them or copy them from a report or from Wireshark."""

import re
import textwrap
from contextlib import suppress

from emu.labs.definition import Prediction, Question
from emu.labs.schema import Mark
from emu.scenario.expectations import parse_amount, parse_quotient

Truth = int | float | str
_DSCP_NUDGE = "A DSCP is the upper six bits of the DS byte, from 0 to 63"
_NUDGES = {
    "ecn": "Give the two bits as a decimal number, from 0 to 3",
    "dscp": _DSCP_NUDGE,
    "outer_dscp": _DSCP_NUDGE,
    "priority": "The class-enable vector is a mask: bit N stands for priority N",
}


def mark_prediction(name: str, prediction: Prediction, given: str, outcome: str | None) -> Mark:
    chosen = next((each for each in prediction.choices if _words(each) == _words(given)), None)
    if chosen is None:
        wrong = f"'{_echo(given)}' is no choice: " if given.strip() else ""
        return Mark(
            kind="prediction", name=name, met=False, why=f"{wrong}choose one of {', '.join(prediction.choices)}"
        )
    right = chosen == outcome
    why = f"you said {chosen}, " + ("and so it was" if right else f"and it was {outcome or 'none of them'}")
    return Mark(kind="prediction", name=name, met=True, why=why, right=right)


def mark_answer(name: str, question: Question, given: str, truth: Truth) -> Mark:
    given = given.strip()
    readings = _readings(given, question, truth)
    if not given:
        return Mark(kind="question", name=name, met=False, why="not answered")
    if any(_is_near(each, truth, question) for each in readings):
        return Mark(kind="question", name=name, met=True, why=f"{_echo(given)} is right")
    why = f"{_echo(given)} is not what the starter's run shows" if readings else f"'{_echo(given)}' is no number"
    lacks_unit = (question.figure or "").endswith("_bytes") and given[-1].isdigit()
    nudge = "Without a unit such as KB, it counts as bytes" if lacks_unit else _NUDGES.get(question.field or "")
    return Mark(kind="question", name=name, met=False, why=f"{why}. {nudge}" if nudge else why)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s_-]+", text.lower().replace("%", " percent"))


def _echo(text: str) -> str:
    return textwrap.shorten(text[:200], 70, placeholder=" ...")


def _readings(text: str, question: Question, truth: Truth) -> list[Truth]:
    """All that it may mean. Wireshark puts a number in brackets after its name."""
    if isinstance(truth, str):
        return list(re.findall(r"[\w:.]+", text.lower().replace("-", ":")))
    plain = re.sub(r"^(~|about\b)\s*", "", text, flags=re.I)
    plain = re.sub(r"(?<=\d)(?<!^0)[, '](?=\d{3}\b)", "", plain).replace(",", ".")
    readings: list[Truth] = []
    if question.figure:
        with suppress(ValueError):
            readings.append(parse_amount(plain, parse_quotient(question.figure, ())[-1].unit))
        if re.fullmatch(r"\d{1,3}(\.\d+)?", plain) and truth <= 1:
            readings.append(float(plain) / 100)
    elif number := re.search(r"\((0x[\da-f]{1,9}|\d{1,12})\)\s*$|^(0x[\da-f]{1,9}|\d{1,12})\b", plain, re.I | re.A):
        digits = (number[1] or number[2]).lower()
        readings.append(int(digits, 16 if digits.startswith("0x") else 10))
    return readings


def _is_near(reading: Truth, truth: Truth, question: Question) -> bool:
    if isinstance(reading, str) or isinstance(truth, str) or not question.figure:
        return reading == truth
    return abs(reading - truth) <= question.tolerance * truth
