"""What emu may read under sudo, and what it may quote. Every file here is made by the test."""

import os
import shutil
from pathlib import Path

import pytest

import emu
from emu.labs.definition import find_labs
from emu.runner.spec import RunSpec, execute
from emu.scenario.source import ScenarioSource
from emu.sudo import read_input
from tests.support.common import DATA, incast, invoke, saved

UID, GID = 4321, 8765
SECRET = "hunter2"


@pytest.fixture
def sudo(monkeypatch):
    """`private` is root's alone, and the folder is the caller's."""
    if os.geteuid():
        pytest.skip("only root can act as another user")
    os.chown(".", UID, GID)
    Path("private").write_text("src,dst,size\nh1,h2,7\n")
    Path("private").chmod(0o660)
    monkeypatch.setenv("SUDO_UID", str(UID))
    monkeypatch.setenv("SUDO_GID", str(GID))
    identity = (os.geteuid(), os.getegid(), os.getgroups())
    yield
    assert (os.geteuid(), os.getegid(), os.getgroups()) == identity


def naming(file, key):
    if key == "fabric":
        return {"fabric": {"file": file}, "traffic": {"from": "h1", "to": "h2", "size": 1}}
    entry = {"pattern": "trace"} if key == "file" else {"pattern": "poisson", "load": 0.1, "until": "1us"}
    return {"fabric": {"hosts_per_leaf": 2}, "traffic": entry | {key: file}}


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "private"],
        ["run", "file.json"],
        ["run", "sizes.json"],
        ["run", "fabric.json"],
        ["run", "link.json"],
        ["run", "own.json", "--plugin", "private"],
        ["run", "own.json", "--switch-config", "private"],
        ["run", "own.json", "--nic-config", "private"],
        ["sweep", "file.json", "--over", "nic.mtu=1024,2048"],
        ["import", "private"],
        ["inspect", "private"],
        ["report", "private"],
        ["nccl", "all_reduce", "--against", "private"],
        ["lab", "start", "mine", "--labs", "mine", "--student", "s1"],
    ],
    ids=" ".join,
)
def test_under_sudo_no_command_reads_what_the_caller_cannot(sudo, arguments):
    Path("link").symlink_to("private")
    for key in ("file", "sizes", "fabric"):
        saved(naming("private", key), f"{key}.json")
    saved(naming("link", "file"), "link.json")
    saved(incast(size=1), "own.json")
    Path("mine").mkdir()
    os.link("private", "mine/lab.yaml")
    message = " ".join(invoke(*arguments, status=2).stderr.split())
    assert "Permission denied (under sudo, emu reads files with your own permissions)" in message


def test_under_sudo_the_callers_files_and_emus_own_are_read(sudo):
    os.chown("private", 0, GID)
    assert emu.run(saved(naming("private", "file")), engine="sim").runs[0].flows[0].size_bytes == 7
    assert emu.load("incast-6to1").name == "incast-6to1"
    assert b"title" in read_input(find_labs()["read-a-frame"] / "lab.yaml")
    Path("mine.pcap").write_bytes((DATA / "softroce_rc_nak.pcap").read_bytes())
    assert "93 frames" in invoke("inspect", "mine.pcap").stdout


def test_under_sudo_a_lab_hands_out_no_file_that_the_caller_cannot_read(sudo):
    shutil.copytree(find_labs()["read-a-frame"], "theirs/mine")
    os.link("private", "theirs/mine/picture.png")
    assert "Permission denied" in invoke("lab", "start", "mine", "--labs", "theirs", "--student", "s1", status=2).stderr
    assert not Path("mine/picture.png").exists()


def test_under_sudo_a_worker_reads_the_files_that_were_sent_to_it(sudo):
    source = ScenarioSource.from_file(saved(naming("absent.csv", "file")))
    run = execute(RunSpec(source, "default", (), files={"traffic.file": b"src,dst,size\nh1,h2,9\n"}))
    assert run.flows[0].size_bytes == 9


def test_under_sudo_a_closed_folder_does_not_tell_what_it_holds(sudo):
    Path("closed").mkdir(mode=0o700)
    Path("closed/there.json").write_text("")
    for name in ("there.json", "absent.json"):
        assert "there is no file" in invoke("run", saved(naming(f"closed/{name}", "file")), status=2).stderr
    assert "holds no hand-in" in invoke("lab", "grade", "closed", status=2).stderr


@pytest.mark.parametrize(
    ("key", "text", "line"),
    [
        ("file", f"src,dst,size\nh1,h2,{SECRET}\n", 2),
        ("file", f"src,dst,size\nh1,{SECRET},5\n", 2),
        ("file", f"src,dst,size,{SECRET}_us\nh1,h2,5,1\n", 1),
        ("file", f"1\n1 2 3 100 5000 {SECRET}\n", 2),
        ("file", f"Nodes 2\n0->1 {SECRET} 1\n", 2),
        ("sizes", f"0 0\n5 {SECRET}\n", 2),
        ("fabric", f"3 {SECRET} 1\n", 1),
        ("fabric", f"3 1 1\n0\n0 1 {SECRET} 1us 0\n", 3),
    ],
)
@pytest.mark.parametrize("name", ["../data.txt", "link.txt", "absolute", "own.txt"])
def test_only_a_file_in_the_scenarios_folder_is_quoted(key, text, line, name):
    Path("shared").mkdir()
    for path in ("data.txt", "shared/own.txt"):
        Path(path).write_text(text)
    Path("shared/link.txt").symlink_to("../data.txt")
    file = str(Path("data.txt").absolute()) if name == "absolute" else name
    with pytest.raises(emu.InputError) as caught:
        emu.load(saved(naming(file, key), "shared/scenario.json"))
    message = str(caught.value).partition(f", line {line}: ")[2]
    assert message and (SECRET in message) == (name == "own.txt")


def test_a_note_quotes_no_file_from_outside():
    Path("shared").mkdir()
    Path("data.txt").write_text(f"src,dst,size,{SECRET}\nh1,h2,5,1\n")
    (run,) = emu.run(saved(naming("../data.txt", "file"), "shared/scenario.json"), engine="sim").runs
    assert "column 4" in " ".join(run.explanation) and SECRET not in run.model_dump_json()
