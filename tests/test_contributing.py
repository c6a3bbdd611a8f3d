"""Follows each recipe of CONTRIBUTING.md in a copy of emu, and runs the example that ends it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.common import ROOT, command, incast, saved

SECTIONS = (ROOT / "CONTRIBUTING.md").read_text().split("\n### ")[1:]
RECIPES = {section.partition("\n")[0]: section for section in SECTIONS}


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        context = "".join(line[1:] for line in lines if line.startswith(" "))
        assert text.count(context) == 1, context
        text = text.replace(context, "".join(line[1:] for line in lines))
    return text


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_adds_one_file_edits_at_most_two_and_works(title, monkeypatch):
    shutil.copytree(ROOT / "emu", "emu", ignore=shutil.ignore_patterns("_native", "__pycache__"))
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    steps = re.findall(
        r"^\*\*\d\.\*\* [^\n]*?`(emu/[\w/]+\.py)`.*?```(python|diff)\n(.*?)```", RECIPES[title], re.S | re.M
    )
    for name, language, code in steps:
        assert Path(name).exists() == (language == "diff")
        Path(name).write_text(patched(Path(name).read_text(), code) if language == "diff" else code)
    assert [language for _, language, _ in steps] in (["python", "diff"], ["python", "diff", "diff"])

    subprocess.run([sys.executable, ROOT / "scripts" / "reference", "."], check=True)
    if scenario := re.search(r"```yaml\n(.*?)```", RECIPES[title], re.S):
        assert '"met": true' in command("run", saved(scenario[1], "example.yaml"), "--engine", "sim", "--json").stdout
    else:
        config = saved(re.search(r"```text\n(.*?)```", RECIPES[title], re.S)[1], "leaf.acme")
        command("run", saved(incast(size="10KB")), "--engine", "sim", "--switch-config", config, "--json")
        assert re.search("100,000 bytes.*400,000 bytes.*10%", command("import", config).stdout, re.S)
