"""Interprets `tc`, `dcb` and `mlnx_qos` commands, or their output, to find each device's state. Nothing is run."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from emu.vendors.base.dscp_names import DSCP_NAMES
from emu.vendors.base.model import ALL_PORTS, ConfigError, ConfigValue, UnreadStatement
from emu.vendors.linux.devices import ClassId, Device, Qdisc
from emu.vendors.parsing.shell_script import assignments_in_use, unroll_script
from emu.vendors.parsing.shell_words import split_commands
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.unread import is_about_qos, looks_like_keyword, qos_keywords
from emu.vendors.parsing.values import parse_choice, parse_int

_TOOL = r"(?:[\w/]*/)?(?:tc|\$\{?TC\}?|dcb|mlnx_qos)"
_LINK = r"(?:[^#]*[\s;/])?(?:ip\s+l(?:ink)?\s+set|ethtool\s+(?:-s|--change))\s"
_DCB_KEYS = ("prio-pfc", "dscp-prio", "prio-tc", "tc-tsa", "tc-bw", "default-prio")
_SIGNATURE = re.compile(
    rf"(?:[^#]*[\s;])?{_TOOL}\s+(?:-\S+\s+)*(?:qdisc|pfc|app|ets|-i\w*|--interface)\b|(?:[^#]*[\s;/])?mlnx_qos\s+-"
    rf"|\s*(?:qdisc\s+(?:add|replace|change|del\w*|\w+\s+[0-9a-f]+:)\s|(?:{'|'.join(_DCB_KEYS)})\s+\w"
    r"|Priority trust state:|prio:\d dscp:|enabled(?:\s+[01]){8}\s*$|tc: \d ratelimit:)"
)
_COMMAND_START = re.compile(rf"{_SIGNATURE.pattern}|{_LINK}|\s*priority: +\d\s*$")
_MLNX_QOS_OPTIONS = {
    *("-i", "--interface", "--pfc", "-f", "--prio_tc", "-p", "--tsa", "-s", "--tcbw", "-t", "--trust", "--dscp2prio"),
    "-a",
}
_DCB_WORDS = {"dcb", "dev", "pfc", "app", "ets", "set", "add", "replace", "del", *_DCB_KEYS}
_READ_QDISCS = ("red", "ets", "prio", "mqprio")
_PLAIN_QDISCS = ("mq", "noqueue", "pfifo_fast", "fq_codel", "fq")  # what Linux puts on a port by itself
# Settings that only size a NIC's own buffers, or that show the state of a DCBX negotiation.
MINOR_SETTING = re.compile(r"buffer|dcbx|cable|willing|-cap\b|macsec|delay|reco-|pg-bw|cbs|tcp_ecn|^priority +\d", re.I)
_DEVICE = re.compile(r"\w[\w.@-]{0,30}", re.A)
_CLASS_ID = re.compile(r"([0-9a-f]{0,4})(?::([0-9a-f]{0,4}))?", re.I)
_CLASS_NOTE = re.compile(r"# traffic class ([0-7])\b")


def has_red_qdisc(lines: list[str]) -> bool:
    joined = "\n".join(lines).replace("\\\n", " ").split("\n")
    return any({"qdisc", "red"} <= set(line.split()) for line in joined)


def count_qos_commands(lines: list[str]) -> int:
    return sum(bool(_SIGNATURE.match(line)) for line in lines)


@dataclass(frozen=True)
class ScriptState:
    devices: dict[str, Device]
    used_lines: set[int]  # the lines of commands that were read, wholly or in part
    unread: list[UnreadStatement]  # the parts of those commands that were not used


def interpret_script(lines: list[str]) -> ScriptState:
    interpreter = _Interpreter()
    script = unroll_script(lines)
    used = assignments_in_use(lines, script)
    for line, words in split_commands(script, _COMMAND_START):
        note = _CLASS_NOTE.search(lines[line - 1])
        interpreter.apply_command(line, words, int(note[1]) if note else None)
        used.add(line)
        while lines[line - 1].rstrip().endswith("\\") and line < len(lines):
            line += 1
            used.add(line)
    return ScriptState(dict(interpreter.devices), used, interpreter.unread)


def _word_after(words: list[str], *keywords: str) -> str | None:
    return next((words[index + 1] for index, word in enumerate(words[:-1]) if word in keywords), None)


def _option_and_value(word: str) -> list[str]:
    """Splits `--pfc=0,1` and `-f0,1`."""
    return [word[:2], word[2:]] if re.match(r"-[a-z][^=]", word) else word.split("=", 1)


def _class_id(text: str, line: int) -> ClassId:
    match = _CLASS_ID.fullmatch(text)
    if match is None:
        raise ConfigError("a parent or handle must be in hexadecimal, as in 1:5 or 10:", line)
    return int(match[1] or "0", 16), int(match[2] or "0", 16)


class _Interpreter:
    def __init__(self) -> None:
        self.devices: dict[str, Device] = defaultdict(Device)
        self._device_name = ALL_PORTS  # output belongs to the device that was last named
        self.unread: list[UnreadStatement] = []
        self._printed_class = 0
        self._line = 0

    def apply_command(self, line: int, words: list[str], noted_queue: int | None) -> None:
        self._line = line
        words = [word for word in words if not re.match(r"\d?>|/dev/null", word)]
        if re.match(_LINK, " ".join(words)):
            self._apply_link(words)
            return
        start = next((index for index, word in enumerate(words) if re.fullmatch(_TOOL, word)), None)
        tool = "" if start is None else words[start].rpartition("/")[2]
        words = words[start or 0 :]
        if tool == "mlnx_qos":
            words = [part for word in words for part in _option_and_value(word)]
        if name := _word_after(words, "dev", "-i", "--interface"):
            self._device_name = name if _DEVICE.fullmatch(name) else ALL_PORTS  # such as a loop's variable
        if "qdisc" in words:
            self._apply_qdisc(words[words.index("qdisc") + 1 :], noted_queue)
        elif tool == "mlnx_qos":
            self._apply_mlnx_qos(words)
        elif tool == "dcb" or (words and words[0] in _DCB_KEYS):
            self._apply_dcb(words)
        elif tool or (not self._read_mlnx_qos_output(" ".join(words)) and is_about_qos(words)):
            self._note_unread(tool or words[0], *qos_keywords(words))

    def _note_unread(self, *words: str) -> None:
        keyword = " ".join(dict.fromkeys(filter(looks_like_keyword, words))) or "a QoS setting"
        self.unread.append(UnreadStatement(self._line, keyword, bool(MINOR_SETTING.search(keyword))))

    def _apply_link(self, words: list[str]) -> None:
        name = _word_after(words, "dev") or _word_after(words, "set", "-s", "--change") or ""
        link = self.devices[name if _DEVICE.fullmatch(name) else ALL_PORTS].link.children
        for key in ("mtu", "speed", "alias"):
            if (text := _word_after(words, key)) and "$" not in text:
                link[key] = ConfigNode.leaf(key, self._line, text)
        for state in {"up", "down"} & set(words):
            link["state"] = ConfigNode.leaf("state", self._line, state)

    def _apply_qdisc(self, words: list[str], noted_queue: int | None) -> None:
        if not words or words[0] in ("show", "sh", "list", "ls", "dev"):
            return
        is_show_output = len(words) > 1 and words[1].endswith(":")
        verb, rest = ("add", ["handle", *words[1:]]) if is_show_output else (words[0], words[1:])
        position: dict[str, str] = {}
        while rest and rest[0] in ("dev", "parent", "handle", "refcnt", "root", "offloaded"):
            length = 1 if rest[0] in ("root", "offloaded") else 2
            position[rest[0]], rest = "".join(rest[1:length]), rest[length:]
        kind, options = (words[0], rest) if is_show_output else ("".join(rest[:1]), rest[1:])
        if kind in ("ingress", "clsact"):
            return
        deletes = verb.startswith("del")
        if not deletes and (not kind or kind in ("r", "re")):
            raise ConfigError("this tc command is cut short: it names no kind of qdisc", self._line)
        qdiscs = self.devices[self._device_name].qdiscs
        handle = _class_id(position["handle"], self._line)[0] if "handle" in position else None
        parent = None if position.get("parent", "root") == "root" else _class_id(position["parent"], self._line)
        if handle and not position.keys() & {"root", "parent"}:
            parent = next((qdisc.parent for qdisc in qdiscs.values() if qdisc.handle == handle), None)
        old = qdiscs.get(parent)
        if old and not deletes and old.kind == kind and handle in (None, old.handle):
            handle = old.handle
        else:
            _remove_qdisc(qdiscs, parent, everything=deletes and parent is None)
        if not deletes:
            if kind not in _READ_QDISCS and not (is_show_output and kind in _PLAIN_QDISCS):
                self._note_unread("qdisc", kind)
            options = [*options, *position.keys() & {"offloaded"}]
            qdiscs[parent] = Qdisc(self._line, kind, parent, handle, options, is_show_output, noted_queue)

    def _apply_dcb(self, words: list[str]) -> None:
        device = self.devices[self._device_name]
        if "flush" in words and "app" in words:
            device.tables["dscp-prio"].clear()
        key = ""
        for before, word in pairwise([] if {"show", "flush"} & set(words) else words):
            if before != "dev" and looks_like_keyword(word) and word not in _DCB_WORDS:
                self._note_unread("dcb", word)
        for word in [] if {"show", "flush"} & set(words) else words:
            if key == "default-prio" and word.isdigit():
                device.default_priority = None if "del" in words else parse_int(word, key, 7, self._line)
            elif ":" not in word and not word[:1].isdigit():
                key = word
            elif key in _DCB_KEYS:
                index, _, value = word.lower().partition(":")
                maximum = 63 if key == "dscp-prio" else 7
                index = str(DSCP_NAMES.get(index, index))
                for number in (
                    range(maximum + 1) if index == "all" else [parse_int(index, key, maximum, self._line).value]
                ):
                    self._set_entry(key, number, value, deletes="del" in words)
        if words[-1] in _DCB_KEYS and "show" not in words and "flush" not in words:
            raise ConfigError(f"{words[-1]} has no value: the command is cut short", self._line)

    def _set_entry(self, key: str, index: int, text: str, deletes: bool = False) -> None:
        table = self.devices[self._device_name].tables[key]
        if deletes:
            table.pop(index, None)
        elif key == "tc-tsa":
            table[index] = ConfigValue(int(text == "strict"), self._line)
        elif key == "prio-pfc":
            table[index] = ConfigValue(
                int(parse_choice(text, key, ("on", "off", "1", "0"), self._line) in ("on", "1")), self._line
            )
        else:
            table[index] = parse_int(text, key, 100 if key == "tc-bw" else 7, self._line)

    def _apply_mlnx_qos(self, words: list[str]) -> None:
        for option in (word for word in words if word.startswith("-") and word not in _MLNX_QOS_OPTIONS):
            self._note_unread("mlnx_qos", option)
        lists = {"prio-pfc": ("--pfc", "-f"), "prio-tc": ("--prio_tc", "-p"), "tc-tsa": ("--tsa", "-s")}
        for key, options in (lists | {"tc-bw": ("--tcbw", "-t")}).items():
            if listed := _word_after(words, *options):
                if listed.count(",") != 7:
                    raise ConfigError(f"{options[0]} takes eight values, with commas between", self._line)
                for index, text in enumerate(listed.split(",")):
                    self._set_entry(key, index, text)
        if trust := _word_after(words, "--trust"):
            self._set_trust(trust)
        if change := _word_after(words, "--dscp2prio"):
            if change.startswith("set"):
                self._set_trust("dscp")  # the driver starts to trust the DSCP with the first entry
            verb, dscp, priority = [*change.split(","), "", ""][:3]
            self._set_entry("dscp-prio", parse_int(dscp, "--dscp2prio", 63, self._line).value, priority, verb == "del")

    def _set_trust(self, text: str) -> None:
        trust = parse_choice(text, "the trust state", ("pcp", "dscp"), self._line)
        self.devices[self._device_name].nic_trust = ConfigValue(trust, self._line)

    def _read_mlnx_qos_output(self, text: str) -> bool:
        """Returns whether the text is a line that mlnx_qos prints."""
        if match := re.match(r"Priority trust state: (\w+)", text):
            self._set_trust(match[1])
        elif match := re.match(r"prio:(\d) dscp:([\d,]+)", text):
            for dscp in filter(None, match[2].split(",")):
                self._set_entry("dscp-prio", parse_int(dscp, "dscp", 63, self._line).value, match[1])
        elif text.startswith("enabled "):
            for priority, flag in enumerate(text.split()[1:]):
                self._set_entry("prio-pfc", priority, flag)
        elif match := re.match(r"tc: ([0-7]) .*tsa: (\w+)(?:, bw: (\d+))?", text):
            self._printed_class = int(match[1])
            self._set_entry("tc-tsa", self._printed_class, match[2])
            self._set_entry("tc-bw", self._printed_class, match[3] or "0")
            if "ratelimit: unlimited" not in text:
                self._note_unread("ratelimit")
        elif (match := re.match(r"priority: ([0-7])", text)) and self.devices[self._device_name].tables["tc-tsa"]:
            self._set_entry("prio-tc", int(match[1]), str(self._printed_class))
        else:
            return False
        return True


def _remove_qdisc(qdiscs: dict[ClassId | None, Qdisc], parent: ClassId | None, everything: bool) -> None:
    """Removes a qdisc and all those below it."""
    pending = list(qdiscs) if everything else [parent]
    while pending:
        if gone := qdiscs.pop(pending.pop(), None):
            pending += [key for key in qdiscs if key and key[0] == gone.handle]
