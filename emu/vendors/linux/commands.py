"""Plays `tc`, `dcb` and `mlnx_qos` commands, or reads what they print, into the state of each device."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from emu.vendors.base.dscp_names import DSCP_NAMES
from emu.vendors.base.model import ALL_PORTS, ConfigError, ConfigValue, UnreadStatement
from emu.vendors.parsing.shell_script import assignments_in_use, unrolled
from emu.vendors.parsing.shell_words import commands
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.unread import is_about_qos, is_keyword, qos_keywords
from emu.vendors.parsing.values import parse_choice, parse_int

CLASSES = 8  # traffic classes on a port
_TOOL = r"(?:[\w/]*/)?(?:tc|\$\{?TC\}?|dcb|mlnx_qos)"
_LINK = r"(?:[^#]*[\s;/])?(?:ip\s+l(?:ink)?\s+set|ethtool\s+(?:-s|--change))\s"
_DCB_KEYS = ("prio-pfc", "dscp-prio", "prio-tc", "tc-tsa", "tc-bw", "default-prio")
_TELLING = re.compile(
    rf"(?:[^#]*[\s;])?{_TOOL}\s+(?:-\S+\s+)*(?:qdisc|pfc|app|ets|-i\w*|--interface)\b|(?:[^#]*[\s;/])?mlnx_qos\s+-"
    rf"|\s*(?:qdisc\s+(?:add|replace|change|del\w*|\w+\s+[0-9a-f]+:)\s|(?:{'|'.join(_DCB_KEYS)})\s+\w"
    r"|Priority trust state:|prio:\d dscp:|enabled(?:\s+[01]){8}\s*$|tc: \d ratelimit:)"
)
_WANTED = re.compile(rf"{_TELLING.pattern}|{_LINK}|\s*priority: +\d\s*$")
_MLNX_QOS_OPTIONS = {
    *("-i", "--interface", "--pfc", "-f", "--prio_tc", "-p", "--tsa", "-s", "--tcbw", "-t", "--trust", "--dscp2prio"),
    "-a",
}
_DCB_WORDS = {"dcb", "dev", "pfc", "app", "ets", "set", "add", "replace", "del", *_DCB_KEYS}
_READ_QDISCS = ("red", "ets", "prio", "mqprio")
_PLAIN_QDISCS = ("mq", "noqueue", "pfifo_fast", "fq_codel", "fq")  # what Linux puts on a port by itself
# These follow the sizes of a NIC's own buffers, or are the state of a negotiation.
MINOR = re.compile(r"buffer|dcbx|cable|willing|-cap\b|macsec|delay|reco-|pg-bw|cbs|tcp_ecn|^priority +\d", re.I)
_DEVICE = re.compile(r"\w[\w.@-]{0,30}", re.A)
_CLASS_ID = re.compile(r"([0-9a-f]{0,4})(?::([0-9a-f]{0,4}))?", re.I)
_CLASS_NOTE = re.compile(r"# traffic class ([0-7])\b")
ClassId = tuple[int, int]  # major and minor


@dataclass(frozen=True)
class Qdisc:
    line: int
    kind: str
    parent: ClassId | None  # None at the root
    handle: int | None
    options: list[str]
    printed: bool  # by `tc qdisc show`, which leaves things out
    noted_queue: int | None  # from a comment, for a line whose parent is in no file


@dataclass
class Device:
    qdiscs: dict[ClassId | None, Qdisc] = field(default_factory=dict)  # by parent
    # Under dcb's names, each by priority, DSCP or traffic class. Flags and "is strict" are 0 or 1.
    tables: dict[str, dict[int, ConfigValue[int]]] = field(default_factory=lambda: defaultdict(dict))
    default_priority: ConfigValue[int] | None = None
    nic_trust: ConfigValue[str] | None = None  # mlnx_qos's: pcp or dscp
    link: ConfigNode = field(
        default_factory=lambda: ConfigNode("link")
    )  # from `ip link` and `ethtool`: mtu, speed, alias, state


def has_red_qdisc(lines: list[str]) -> bool:
    joined = "\n".join(lines).replace("\\\n", " ").split("\n")
    return any({"qdisc", "red"} <= set(line.split()) for line in joined)


def count_qos_commands(lines: list[str]) -> int:
    return sum(bool(_TELLING.match(line)) for line in lines)


@dataclass(frozen=True)
class Played:
    devices: dict[str, Device]
    used_lines: set[int]  # those of the commands that were read, whole or in part
    unread: list[UnreadStatement]  # what of those commands was not


def play(lines: list[str]) -> Played:
    session = _Session()
    played = unrolled(lines)
    used = assignments_in_use(lines, played)
    for line, words in commands(played, _WANTED):
        note = _CLASS_NOTE.search(lines[line - 1])
        session.play(line, words, int(note[1]) if note else None)
        used.add(line)
        while lines[line - 1].rstrip().endswith("\\") and line < len(lines):
            line += 1
            used.add(line)
    return Played(dict(session.devices), used, session.unread)


def _after(words: list[str], *keywords: str) -> str | None:
    return next((words[index + 1] for index, word in enumerate(words[:-1]) if word in keywords), None)


def _option_and_value(word: str) -> list[str]:
    """Splits `--pfc=0,1` and `-f0,1`."""
    return [word[:2], word[2:]] if re.match(r"-[a-z][^=]", word) else word.split("=", 1)


def _class_id(text: str, line: int) -> ClassId:
    match = _CLASS_ID.fullmatch(text)
    if match is None:
        raise ConfigError("a parent or handle must be in hexadecimal, as in 1:5 or 10:", line)
    return int(match[1] or "0", 16), int(match[2] or "0", 16)


class _Session:
    def __init__(self) -> None:
        self.devices: dict[str, Device] = defaultdict(Device)
        self._name = ALL_PORTS  # output belongs to the device that was last named
        self.unread: list[UnreadStatement] = []
        self._printed_class = 0
        self._line = 0

    def play(self, line: int, words: list[str], noted_queue: int | None) -> None:
        self._line = line
        words = [word for word in words if not re.match(r"\d?>|/dev/null", word)]
        if re.match(_LINK, " ".join(words)):
            self._link(words)
            return
        start = next((index for index, word in enumerate(words) if re.fullmatch(_TOOL, word)), None)
        tool = "" if start is None else words[start].rpartition("/")[2]
        words = words[start or 0 :]
        if tool == "mlnx_qos":
            words = [part for word in words for part in _option_and_value(word)]
        if name := _after(words, "dev", "-i", "--interface"):
            self._name = name if _DEVICE.fullmatch(name) else ALL_PORTS  # such as a loop's variable
        if "qdisc" in words:
            self._qdisc(words[words.index("qdisc") + 1 :], noted_queue)
        elif tool == "mlnx_qos":
            self._mlnx_qos(words)
        elif tool == "dcb" or (words and words[0] in _DCB_KEYS):
            self._dcb(words)
        elif tool or (not self._mlnx_qos_output(" ".join(words)) and is_about_qos(words)):
            self._skip(tool or words[0], *qos_keywords(words))

    def _skip(self, *words: str) -> None:
        keyword = " ".join(dict.fromkeys(filter(is_keyword, words))) or "a QoS setting"
        self.unread.append(UnreadStatement(self._line, keyword, bool(MINOR.search(keyword))))

    def _link(self, words: list[str]) -> None:
        name = _after(words, "dev") or _after(words, "set", "-s", "--change") or ""
        link = self.devices[name if _DEVICE.fullmatch(name) else ALL_PORTS].link.children
        for key in ("mtu", "speed", "alias"):
            if (text := _after(words, key)) and "$" not in text:
                link[key] = ConfigNode.leaf(key, self._line, text)
        for state in {"up", "down"} & set(words):
            link["state"] = ConfigNode.leaf("state", self._line, state)

    def _qdisc(self, words: list[str], noted_queue: int | None) -> None:
        if not words or words[0] in ("show", "sh", "list", "ls", "dev"):
            return
        printed = len(words) > 1 and words[1].endswith(":")
        verb, rest = ("add", ["handle", *words[1:]]) if printed else (words[0], words[1:])
        place: dict[str, str] = {}
        while rest and rest[0] in ("dev", "parent", "handle", "refcnt", "root", "offloaded"):
            length = 1 if rest[0] in ("root", "offloaded") else 2
            place[rest[0]], rest = "".join(rest[1:length]), rest[length:]
        kind, options = (words[0], rest) if printed else ("".join(rest[:1]), rest[1:])
        if kind in ("ingress", "clsact"):
            return
        deletes = verb.startswith("del")
        if not deletes and (not kind or kind in ("r", "re")):
            raise ConfigError("this tc command is cut short: it names no kind of qdisc", self._line)
        qdiscs = self.devices[self._name].qdiscs
        handle = _class_id(place["handle"], self._line)[0] if "handle" in place else None
        parent = None if place.get("parent", "root") == "root" else _class_id(place["parent"], self._line)
        if handle and not place.keys() & {"root", "parent"}:
            parent = next((each.parent for each in qdiscs.values() if each.handle == handle), None)
        old = qdiscs.get(parent)
        if old and not deletes and old.kind == kind and handle in (None, old.handle):
            handle = old.handle
        else:
            _remove(qdiscs, parent, everything=deletes and parent is None)
        if not deletes:
            if kind not in _READ_QDISCS and not (printed and kind in _PLAIN_QDISCS):
                self._skip("qdisc", kind)
            options = [*options, *place.keys() & {"offloaded"}]
            qdiscs[parent] = Qdisc(self._line, kind, parent, handle, options, printed, noted_queue)

    def _dcb(self, words: list[str]) -> None:
        device = self.devices[self._name]
        if "flush" in words and "app" in words:
            device.tables["dscp-prio"].clear()
        key = ""
        for before, word in pairwise([] if {"show", "flush"} & set(words) else words):
            if before != "dev" and is_keyword(word) and word not in _DCB_WORDS:
                self._skip("dcb", word)
        for word in [] if {"show", "flush"} & set(words) else words:
            if key == "default-prio" and word.isdigit():
                device.default_priority = None if "del" in words else parse_int(word, key, 7, self._line)
            elif ":" not in word and not word[:1].isdigit():
                key = word
            elif key in _DCB_KEYS:
                index, _, value = word.lower().partition(":")
                most = 63 if key == "dscp-prio" else 7
                index = str(DSCP_NAMES.get(index, index))
                for each in range(most + 1) if index == "all" else [parse_int(index, key, most, self._line).value]:
                    self._put(key, each, value, deletes="del" in words)
        if words[-1] in _DCB_KEYS and "show" not in words and "flush" not in words:
            raise ConfigError(f"{words[-1]} has no value: the command is cut short", self._line)

    def _put(self, key: str, index: int, text: str, deletes: bool = False) -> None:
        table = self.devices[self._name].tables[key]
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

    def _mlnx_qos(self, words: list[str]) -> None:
        for option in (word for word in words if word.startswith("-") and word not in _MLNX_QOS_OPTIONS):
            self._skip("mlnx_qos", option)
        lists = {"prio-pfc": ("--pfc", "-f"), "prio-tc": ("--prio_tc", "-p"), "tc-tsa": ("--tsa", "-s")}
        for key, options in (lists | {"tc-bw": ("--tcbw", "-t")}).items():
            if listed := _after(words, *options):
                if listed.count(",") != 7:
                    raise ConfigError(f"{options[0]} takes eight values, with commas between", self._line)
                for index, text in enumerate(listed.split(",")):
                    self._put(key, index, text)
        if trust := _after(words, "--trust"):
            self._trust(trust)
        if change := _after(words, "--dscp2prio"):
            if change.startswith("set"):
                self._trust("dscp")  # the driver starts to trust the DSCP with the first entry
            verb, dscp, priority = [*change.split(","), "", ""][:3]
            self._put("dscp-prio", parse_int(dscp, "--dscp2prio", 63, self._line).value, priority, verb == "del")

    def _trust(self, text: str) -> None:
        trust = parse_choice(text, "the trust state", ("pcp", "dscp"), self._line)
        self.devices[self._name].nic_trust = ConfigValue(trust, self._line)

    def _mlnx_qos_output(self, text: str) -> bool:
        """Whether it is a line that mlnx_qos prints."""
        if match := re.match(r"Priority trust state: (\w+)", text):
            self._trust(match[1])
        elif match := re.match(r"prio:(\d) dscp:([\d,]+)", text):
            for dscp in filter(None, match[2].split(",")):
                self._put("dscp-prio", parse_int(dscp, "dscp", 63, self._line).value, match[1])
        elif text.startswith("enabled "):
            for priority, flag in enumerate(text.split()[1:]):
                self._put("prio-pfc", priority, flag)
        elif match := re.match(r"tc: ([0-7]) .*tsa: (\w+)(?:, bw: (\d+))?", text):
            self._printed_class = int(match[1])
            self._put("tc-tsa", self._printed_class, match[2])
            self._put("tc-bw", self._printed_class, match[3] or "0")
            if "ratelimit: unlimited" not in text:
                self._skip("ratelimit")
        elif (match := re.match(r"priority: ([0-7])", text)) and self.devices[self._name].tables["tc-tsa"]:
            self._put("prio-tc", int(match[1]), str(self._printed_class))
        else:
            return False
        return True


def _remove(qdiscs: dict[ClassId | None, Qdisc], parent: ClassId | None, everything: bool) -> None:
    """A qdisc takes those below it along."""
    pending = list(qdiscs) if everything else [parent]
    while pending:
        if gone := qdiscs.pop(pending.pop(), None):
            pending += [place for place in qdiscs if place and place[0] == gone.handle]
