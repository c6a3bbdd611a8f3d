"""Starts a lab for one student ID, and fills in the model answer. Usage: python teaching/solve.py LAB ID [FOLDER]

In answers/LAB.yaml, $name is one of the lab's parameters, and [a / b] a quotient.
"""

import re
import sys
from pathlib import Path
from string import Template

import yaml

from emu.labs import workspace
from emu.labs.answer_sheet import ANSWERS_FILE
from emu.labs.definition import CONTROLLER_FILE, SCENARIO_FILE, find_labs, load_lab, parse_student_id
from emu.labs.evaluation import compute_answer_key
from emu.scenario import yaml_tree
from emu.scenario.merging import merge_setting
from emu.scenario.yaml_tree import Precedence

ANSWERS = Path(__file__).resolve().parent / "answers"


def solve(name: str, student: str, folder: Path) -> str:
    """Returns why the answer works."""
    if folder.exists():
        sys.exit(f"{folder} exists already, and is never overwritten")
    lab = load_lab(name, parse_student_id(student), find_labs())
    text = Template((ANSWERS / f"{name}.yaml").read_text()).substitute(lab.values)
    answer = yaml.safe_load(re.sub(r"\[(\d+) / (\d+)\]", lambda pair: f"{int(pair[1]) / int(pair[2]):.2f}", text))
    tree = yaml_tree.parse_yaml(lab.files[SCENARIO_FILE], SCENARIO_FILE)
    for key, value in answer.get("set", {}).items():
        tree = merge_setting(tree, key, yaml_tree.YamlNode.from_python(value, name), Precedence.SET_OPTION)
    answer_key = compute_answer_key(lab)
    workspace.start(lab, folder)
    (folder / SCENARIO_FILE).write_text(yaml.safe_dump(tree.to_python(), sort_keys=False))
    sheet = {"predictions": answer_key.outcomes, "answers": answer_key.answers}
    (folder / ANSWERS_FILE).write_text(yaml.safe_dump(sheet, sort_keys=False))
    if "controller" in answer:
        (folder / CONTROLLER_FILE).write_text((ANSWERS / answer["controller"]).read_text())
    return str(answer["why"]).strip()


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    print(solve(sys.argv[1], sys.argv[2], Path(sys.argv[3] if len(sys.argv) == 4 else f"{sys.argv[1]}-solved")))
