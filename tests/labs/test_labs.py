"""The labs, as a student and as a teacher meet them."""

import csv
import json
import re
import runpy
import shlex
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from pytest import approx

import emu
from emu.labs.answers import grade_answer
from emu.labs.definition import Question, find_labs, load_lab
from emu.labs.evaluation import compute_answer_key
from emu.labs.sandbox import worker
from emu.labs.sandbox.proxy import sandboxed_controllers
from tests.support.common import DATA, ROOT, invoke, printed, tshark

LABS = [each["name"] for each in printed("lab", "list")["labs"]]
solve = runpy.run_path(str(ROOT / "teaching" / "solve.py"))["solve"]


def lab_of(name, student="ada"):
    return load_lab(name, student, find_labs())


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def met(report, kind):
    return [item["met"] for item in report["marks"] if item["kind"] == kind]


def hand_in_model_answer(name, student, folder="in", status=0):
    """The model answer's hand-in."""
    work = Path(f"{name}-{student}")
    solve(name, student, work)
    Path(folder).mkdir(exist_ok=True)
    return Path(shutil.copy(printed("lab", "check", work, status=status)["hand_in"], folder))


def write_changed_copy(path, name, **changes):
    path.with_name(name).write_text(json.dumps(json.loads(path.read_text()) | changes))


def grades(*options):
    return {row["file"]: row for row in printed("lab", "grade", "in", *options)["rows"]}


def test_there_are_eight_of_20_to_40_minutes():
    labs = printed("lab", "list")["labs"]
    assert len(labs) == 8
    assert all(20 <= each["minutes"] <= 40 for each in labs)


@pytest.mark.parametrize("name", LABS)
@pytest.mark.parametrize("student", ["ada", "s1234567", "Zoë Ng"])
def test_the_starter_fails_and_the_model_answer_passes(name, student):
    invoke("lab", "start", name, "--student", student)
    assert not any(re.search(r"\$\w", path.read_text()) for path in Path(name).glob("*.*"))
    starter = printed("lab", "check", name, status=1)
    assert not all(met(starter, "goal")) and not any(met(starter, "question"))
    assert not any("did not run" in item["why"] for item in starter["marks"])
    solve(name, student, Path("solved"))
    solved = printed("lab", "check", "solved")
    assert (solved["passed"], solved["ignored_edits"]) == (True, [])


@pytest.mark.parametrize("name", LABS)
def test_a_handouts_commands_run_as_written(name, monkeypatch):
    invoke("lab", "start", name, "--student", "ada")
    monkeypatch.chdir(name)
    for line in "".join(re.findall(r"```sh\n(.*?)```", Path("handout.md").read_text(), re.S)).splitlines():
        program, *words = shlex.split(line)
        if program == "tshark":
            assert subprocess.run([program, *words], capture_output=True, text=True, check=True).stdout.strip()
        elif words[0] == "lab":
            assert "Hand in: hand-in-" in invoke(*words, status=1).stdout
        else:
            invoke(*words, "--engine", "sim", *["--json"] * ("--out" not in words))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("read-a-frame", {"first-psn": "infiniband.bth.psn", "dma-length": "infiniband.reth.dmalen"}),
        ("roce-over-vxlan", {"vni": "vxlan.vni", "outer-port": "udp.dstport", "outer-dscp": "ip.dsfield.dscp"}),
    ],
)
def test_the_answers_are_what_tshark_reads_on_either_engine(engine, name, fields):
    invoke("lab", "start", name, "--student", "ada")
    shorter = ["--set", "duration=50us", "--set", "expect=[unfinished >= 0]"]
    invoke("run", f"{name}/scenario.yaml", "--engine", engine, *shorter, "--pcap-ports", "h1>leaf1", "--out", "out")
    first, answers = (
        tshark("out/captures/default.pcapng", *fields.values())[0],
        compute_answer_key(lab_of(name)).answers,
    )
    assert {key: int(first[field].split(",")[0]) for key, field in fields.items()} == {k: answers[k] for k in fields}


@pytest.mark.slow
@pytest.mark.netns
@pytest.mark.parametrize("name", LABS)
def test_on_netns_a_lab_gives_its_figures_and_its_repair_holds(name):
    lab = lab_of(name)
    solve(name, "ada", Path("work"))
    answer_key, options = compute_answer_key(lab), {"engine": "netns"}
    figures = {key: each for key, each in lab.settings.questions.items() if each.figure}
    published = [{"what": key, "figure": each.figure, "theirs": "", "source": ""} for key, each in figures.items()]
    outcomes = [lab.settings.predictions[key].choices[choice] for key, choice in answer_key.outcomes.items()]
    for folder, changes in (
        ("work/starter", {"published": published, "expect": outcomes}),
        ("work", {"expect": [goal.expect for goal in lab.settings.goals]}),
    ):
        plugins = list(Path(folder).glob("*.py"))
        (result,) = emu.run(f"{folder}/scenario.yaml", set=changes, plugins=plugins, **options).runs
        assert result.valid and result.passed, result.expectations
        for each in result.published:
            assert each.ours == approx(answer_key.answers[each.what], rel=figures[each.what].tolerance)


def test_students_differ_but_an_ids_spelling_does_not_matter():
    assert len({compute_answer_key(lab_of("read-a-frame", f"s{n}")).answers["first-psn"] for n in range(10)}) == 10
    assert printed("lab", "start", "victim-flow", "--student", "  ADA ")["student"] == "ada"


def test_start_puts_back_only_what_is_missing():
    invoke("lab", "start", "read-a-frame", "--student", "ada")
    Path("read-a-frame/scenario.yaml").write_text("mine")
    Path("read-a-frame/answers.yaml").unlink()
    assert "to restore it" in invoke("lab", "check", status=2).stderr
    assert printed("lab", "start", "read-a-frame", "--student", "ada")["written"] == ["answers.yaml"]
    assert "ada's work" in invoke("lab", "start", "read-a-frame", "--student", "bob", status=2).stderr
    Path("victim-flow").mkdir()
    Path("victim-flow/notes").write_text("mine")
    assert "never overwritten" in invoke("lab", "start", "victim-flow", "--student", "ada", status=2).stderr
    assert Path("read-a-frame/scenario.yaml").read_text() == "mine"
    assert "did not run: scenario.yaml" in " ".join(invoke("lab", "check", status=1).stdout.split())


def test_answers_are_read_as_people_copy_them():
    solve("incast-drops", "ada", Path("work"))
    answer_key = compute_answer_key(lab_of("incast-drops")).answers
    sheet = (
        "predictions:\r\n  drops: Yes\r\n  resends: As many\r\nanswers:\r\n"
        f"  deepest-queue:~{answer_key['deepest-queue'] / 1000:.0f} KB\r\n  nak-syndrome: 0x60\r\n"
        "  nak-opcode: Opcode: Reliable Connection (RC) - Acknowledge (17)\r\n  first-psn: "
        f"{answer_key['first-psn']:,}\r\n"
    )
    Path("work/answers.yaml").write_text(sheet, encoding="utf-16", newline="")
    assert [item["right"] for item in printed("lab", "check", "work")["marks"][:2]] == [True, False]
    Path("work/answers.yaml").write_text(sheet.replace("0x60", "97").replace(" KB", ""))
    report = printed("lab", "check", "work", status=1)
    assert met(report, "question") == [False, True, False, True]
    assert "Without a unit" in report["marks"][2]["why"]
    Path("work/answers.yaml").write_text(sheet.replace("first-psn", "frist-psn"))
    error = " ".join(invoke("lab", "check", "work", status=2).stderr.split())
    assert "answers.yaml, line 8" in error and "No hand-in was written" in error


@pytest.mark.parametrize(("given", "truth"), [("330 000", 330_000), ("about 1'250", 1250), ("0,125", 0.125)])
def test_digits_are_grouped_in_many_ways(given, correct):
    assert grade_answer("any", Question(ask="How much?", figure="jain"), given, correct).met


def test_a_student_in_the_labs_folder_is_told_of_an_edited_starter_and_gets_it_back(monkeypatch):
    invoke("lab", "start", "read-a-frame", "--student", "ada")
    monkeypatch.chdir("read-a-frame")
    edit("starter/scenario.yaml", "ack_every: 1", "ack_every: 16")
    assert "starter/scenario.yaml was edited" in invoke("lab", "check", status=1).stderr
    Path("starter/scenario.yaml").unlink()
    assert printed("lab", "start", "read-a-frame", "--student", "ada")["written"] == ["starter/scenario.yaml"]
    assert not invoke("lab", "check", status=1).stderr


def test_a_controller_that_draws_lots_gets_the_same_marks_each_time():
    solve("own-controller", "ada", Path("work"))
    edit("work/controller.py", "import emu", "import emu, random")
    edit("work/controller.py", "0.85", "random.uniform(0.84, 0.86)")
    assert printed("lab", "check", "work") == printed("lab", "check", "work")


def test_edits_outside_the_allowed_keys_are_named_and_ignored():
    invoke("lab", "start", "incast-drops", "--student", "ada")
    edit("incast-drops/scenario.yaml", "pfc: off", "pfc: on")
    edit("incast-drops/scenario.yaml", "size: 2MB", "size: 1KB")
    report = printed("lab", "check", status=1)
    assert report["ignored_edits"] == ["switch.pfc", "traffic.0.size"]
    assert met(report, "goal")[0] is False


def test_a_misspelt_key_does_not_pass_by_its_default():
    solve("read-a-frame", "ada", Path("work"))
    edit("work/scenario.yaml", "ack_every", "ack_evry")
    goal = printed("lab", "check", "work", status=1)["marks"][-1]
    assert not goal["met"] and "nic.ack_every is missing or misspelt" in goal["why"]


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


def test_python_runs_only_when_asked_and_then_confined():
    good = hand_in_model_answer("own-controller", "ada")
    files = json.loads(good.read_text())["files"]
    attempts = {
        "writes": f"open({str(Path('escaped').resolve())!r}, 'w')",
        "connects": "import sys; sys.modules['ctypes'].CDLL(None).socket(2, 1, 0) < 0 and 1 / 0",
        "forks": "import os; os.fork()",
        "hoards": "bytearray(2**31)",
        "exits": "import os; os._exit(0)",
        "loops": "while True: pass",
    }
    assert (grades()[good.name]["status"], grades()[good.name]["goals_met"]) == ("not-run", None)
    for name, code in attempts.items():
        write_changed_copy(
            good, f"{name}.json", student=name, files=files | {"controller.py": f"{code}\n{files['controller.py']}"}
        )
    rows = grades("--run-python", "--time-limit", 4)
    assert rows.pop(good.name)["status"] == "passed"
    assert {row["goals_met"] for row in rows.values()} == {0}
    whys = ["PermissionError", "ZeroDivisionError", "PermissionError", "MemoryError", "ended", "4 s"]
    assert [why in rows[f"{name}.json"]["note"] for name, why in zip(attempts, whys, strict=True)] == [True] * 6
    assert not Path("escaped").exists()


def test_a_controller_acts_the_same_from_its_own_process():
    source = (
        "import emu, math\nclass Mine(emu.Controller):\n    defaults = {'step': '1Gbps'}\n"
        "    def __init__(self, context):\n        super().__init__(context)\n        self.wants_telemetry = True\n"
        "    def on_ack(self, now_ps, ack):\n        queue = max(hop.queue_bytes for hop in ack.telemetry)\n"
        "        self.rate_bps = 1e11 / math.sqrt(1 + queue / 1e4) + self.context.parameters['step']\n"
        "        self.timer_ps = now_ps + ack.rtt_ps // 4 + 1\n"
        "    def on_timer(self, now_ps):\n        self.window_bytes = 60_000\n"
    )
    Path("mine.py").write_text(source)
    changes = {"nic.cc": "mine", "duration": "200us", "warmup": "0us", "expect": []}
    (in_process,) = emu.run("incast-6to1", variants="ecn-pfc", set=changes, plugins="mine.py").runs
    with sandboxed_controllers("mine.py", source, 60, confined=True, quiet=True) as plugins:
        (sandboxed,) = emu.run("incast-6to1", variants="ecn-pfc", set=changes, plugins=plugins).runs
        children = Path(f"/proc/self/task/{threading.get_native_id()}/children").read_text().split()
        (worker_pid,) = (pid for pid in children if worker.__name__ in Path(f"/proc/{pid}/cmdline").read_text())
        assert re.search(r"Uid:\s+[1-9].*Seccomp:\s+2", Path(f"/proc/{worker_pid}/status").read_text(), re.S)
    assert sandboxed.flows == in_process.flows and in_process.flows[0].rate_cuts > 0


def test_a_teacher_adds_a_lab_as_the_guide_shows():
    lab, scenario = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "guides" / "writing-labs.md").read_text(), re.S)
    folder = Path("my-labs/slow-down")
    folder.mkdir(parents=True)
    for name, text in {"lab.yaml": lab, "scenario.yaml": scenario, "handout.md": "Stay under $limit."}.items():
        (folder / name).write_text(text)
    assert printed("lab", "list", "--labs", "my-labs")["labs"][-1]["name"] == "slow-down"
    invoke("lab", "start", "slow-down", "--student", "ada", "--labs", "my-labs")
    edit("slow-down/scenario.yaml", "rate: 100Gbps", "rate: 10Gbps")
    Path("in").mkdir()
    report = printed("lab", "check", "slow-down", status=1)
    assert met(report, "goal") == [True]
    name = Path(shutil.copy(report["hand_in"], "in")).name
    assert "--labs" in grades()[name]["note"]
    assert grades("--labs", "my-labs")[name]["goals_met"] == 1
    folder = Path("my-labs").rename("moved") / folder.name
    assert "--labs DIR" in " ".join(invoke("lab", "check", "slow-down", status=2).stderr.split())
    edit(folder / "lab.yaml", "traffic.0.rate", "traffic.rate")
    assert "traffic.rate" in invoke("lab", "check", "slow-down", "--labs", "moved", status=2).stderr
    edit(folder / "lab.yaml", "field: psn", "field: pns")
    assert "lab.yaml, line" in invoke("lab", "list", "--labs", "moved", status=2).stderr


def own_lab():
    files = {
        "lab.yaml": "title: A\nquestions: {drops: {ask: A, figure: drops}}\ngoals: [{says: A, expect: drops == 0}]",
        "scenario.yaml": "fabric: {hosts_per_leaf: 2}\ntraffic: [{pattern: trace, file: data/flows.csv}]",
        "handout.md": "![The fabric](fabric.png)",
        "data/flows.csv": "src,dst,size_bytes,start_us\nh1,h2,1000,0\n",
        ".git/config": "",
    }
    for name, text in files.items():
        Path("labs/mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("labs/mine", name).write_text(text)
    Path("labs/mine/fabric.png").write_bytes(b"\x89PNG\xff$seed")
    return "mine", "--labs", "labs"


def test_start_copies_a_teachers_images_and_data():
    written = printed("lab", "start", *own_lab(), "--student", "ada")["written"]
    assert "lab.yaml" not in written and ".git/config" not in written
    assert Path("mine/fabric.png").read_bytes() == b"\x89PNG\xff$seed"
    for scenario in ("mine/scenario.yaml", "mine/starter/scenario.yaml"):
        assert emu.run(scenario).runs[0].flows[0].size_bytes == 1000


def test_ids_in_any_script_get_files_of_their_own_and_a_sheet_may_be_a_yaml_document():
    lab, students, names = own_lab(), ("张三", "李四", "张三1", "李四1", "josé", "josè", "किरण", "करण", "s12"), set()
    for student in students:
        invoke("lab", "start", *lab, "--student", student)
        Path("mine/answers.yaml").write_text("%YAML 1.2\n--- # mine\nanswers:\n  drops: 0\n...\n")
        names.add(Path(printed("lab", "check", "mine")["hand_in"]).name)
        shutil.rmtree("mine")
    assert len(names) == len(students) and "hand-in-mine-s12.json" in names
