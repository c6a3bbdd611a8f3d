"""`emu lab grade`."""

import csv
import json
import shutil
from pathlib import Path

from tests.labs.helpers import grades, hand_in_model_answer, lab_of, write_changed_copy
from tests.support.common import DATA, invoke


def test_grading_trusts_nothing_and_survives_anything():
    good = hand_in_model_answer("read-a-frame", "ada")
    stored = json.loads(good.read_text())
    starter = lab_of("read-a-frame").starter
    write_changed_copy(good, "boastful.json", files=starter, answers={}, passed=True)
    write_changed_copy(good, "copied.json", student="=bob")
    write_changed_copy(good, "unknown.json", lab="../../etc")
    write_changed_copy(good, "newer.json", format=2)
    write_changed_copy(good, "unreadable.json", student="eve", files={"scenario.yaml": "a: [b"}, fingerprint="old")
    Path("in/cut.json").write_text(good.read_text()[:300])
    Path("in/link.json").symlink_to("/dev/zero")
    Path("in/notes.pdf").write_text("")
    Path("in/packed.zip").write_text("")
    write_changed_copy(good, "submission 7", student="zed")
    rows = grades()
    assert {name: row["status"] for name, row in rows.items()} == {
        good.name: "passed",
        **dict.fromkeys(["boastful.json", "copied.json", "unreadable.json", "submission 7"], "failed"),
        **dict.fromkeys(["unknown.json", "newer.json", "cut.json", "link.json", "packed.zip"], "broken"),
    }
    assert rows[good.name]["points"] == rows[good.name]["out_of"] == len(stored["marks"])
    assert (rows["boastful.json"]["goals_met"], rows["boastful.json"]["answers_right"]) == (0, 0)
    assert "first-psn" in rows["copied.json"]["not_met"]
    assert "2 hand-ins" in rows[good.name]["note"] and "another version" in rows["unreadable.json"]["note"]
    assert "which are not hand-ins: notes.pdf" in invoke("lab", "grade", "in", "--json").stderr
    for name in ("grades.csv", "grades-2.csv"):
        assert f"Grades: {name}" in invoke("lab", "grade", "in").stdout
    with open("grades.csv", encoding="utf-8-sig") as file:
        assert [row["student"] for row in csv.DictReader(file)][:2] == ["'=bob", "ada"]


def test_a_hand_in_of_format_1_is_graded():
    Path("in").mkdir()
    shutil.copy(DATA / "hand-in-format-1.json", "in")
    assert grades()["hand-in-format-1.json"]["status"] == "passed"
