"""The tutorials' commands, run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL))


def test_the_python_tutorial(tmp_path):
    script = blocks("tutorial-python.md", "python") + "assert evaluation.auroc > 0.95 and evaluation.recall > 0.8"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"}, check=True)
    assert {path.name for path in tmp_path.iterdir()} == {"scores.png", "tumours.oddrow"}


def run_commands(page, folder, inputs):
    for path in inputs:
        (folder / path.name).symlink_to(path)
    script = f'oddrow() {{ "{sys.executable}" -m oddrow "$@"; }}\n{blocks(page, "sh")}'
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_sensor_tutorial_finds_both_faults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("tutorial-sensors.md", "python"), names := {})
    reasons = dict(names["incidents"][["who", "reasons"]].head(2).to_numpy())
    assert "current stuck" in reasons["north"]
    assert "pressure shifted up" in reasons["south"]


def test_the_log_tutorial_prints_what_it_shows(data, tmp_path):
    printed = run_commands("tutorial-log.md", tmp_path, [data / "flows/iot23_conn.log.labeled"])
    shown = re.findall(r"192.168.1.195 -> [\d.]+, [\d-]+ [\d:]+", blocks("tutorial-log.md", "text"))
    assert len(shown) == 2
    assert all(incident in printed for incident in shown)
    assert float(re.search(r"recall +([\d.]+)", printed)[1]) > 0.99


def test_the_tutorial_on_labels_raises_average_precision(data, tmp_path):
    printed = run_commands("tutorial-labels.md", tmp_path, (data / "nsl-kdd").iterdir())
    before, after = map(float, re.findall(r"average precision +([\d.]+)", printed))
    assert after > before
    assert (tmp_path / "report.html").exists()


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {name}#{anchor}"
