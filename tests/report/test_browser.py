"""The HTML reports, as headless Chromium shows them on a wide and on a narrow screen."""

import json
import os
import re
import subprocess
from html import escape, unescape
from pathlib import Path

import pytest

from tests.support.common import DATA, incast, invoke, need, saved

# The report is loaded into frames of both widths, and asked about once it is there.
_PROBE = """<!doctype html><pre id="found"></pre>{frames}<script>
const frames = [...document.querySelectorAll("iframe")];
addEventListener("load", () => {{ found.textContent = JSON.stringify(frames.map(frame => {{
  const page = frame.contentDocument;
  page.querySelectorAll("details").forEach(each => each.open = true);
  return {{
    text: page.body.innerText,
    pictures: [...page.images].map(each => [each.naturalWidth, each.alt, each.src.slice(0, 5)]),
    overflow_px: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scripts: page.scripts.length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
  }};
}})) }});</script>"""
_CHROMIUM = "/usr/bin/chromium"  # and never a snap, which cannot read the tests' folders
_OPTIONS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_OPTIONS += ["--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)]


def shown(report):
    need(_CHROMIUM)
    source = escape(Path(report).read_text())
    frames = "".join(f'<iframe width="{width}" srcdoc="{source}"></iframe>' for width in (1200, 400))
    probe = Path(saved(_PROBE.format(frames=frames), "probe.html")).resolve()
    arguments = [_CHROMIUM, *_OPTIONS, f"--user-data-dir={probe.parent / 'profile'}", "--dump-dom", probe.as_uri()]
    page = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=True).stdout
    wide, narrow = json.loads(unescape(re.search(r'<pre id="found">(.*?)</pre>', page, re.S)[1]))
    for each in (wide, narrow):
        assert (each["overflow_px"], each["scripts"], each["fetched"]) == (0, 0, 0)
        assert each["pictures"] and all(width and alt and scheme == "data:" for width, alt, scheme in each["pictures"])
        assert not re.search(r"\bNone\b|\bnan\b|{{", each["text"])
    return wide["text"]


def test_a_runs_report_stands_alone_and_shows_names_as_text():
    name = "<script>document.title = 1</script>"
    scenario = incast(size="200KB", name=name, switch={"pfc": {"xoff": "20KB"}, "queue_trigger": "10KB"})
    scenario["traffic"].append({"pattern": "all_reduce", "size": "100KB"})
    scenario["published"] = {"what": "Drops", "figure": "drops", "source": "A paper", "theirs": "none"}
    invoke("run", saved(scenario), "--engine", "sim", "--pcap", "--out", "out")
    text = shown("out/report.html")
    assert all(words in text for words in (name, "The pauses began at", "Bus bandwidth", "A paper", "Wireshark"))


@pytest.mark.parametrize(("study", "words"), [("check", "hardware"), ("sweep", "Utilisation"), ("tune", "hardware")])
def test_a_studys_report_stands_alone(study, words):
    Path("out").mkdir()
    Path(f"out/{study}.json").write_bytes((DATA / f"{study}-format-1.json").read_bytes())
    invoke("report", "out")
    assert words in shown(f"out/{study}.html")
