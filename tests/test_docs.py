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


def test_the_log_tutorial_raises_average_precision(data, tmp_path):
    for path in (data / "nsl-kdd").iterdir():
        (tmp_path / path.name).symlink_to(path)
    script = f'oddrow() {{ "{sys.executable}" -m oddrow "$@"; }}\n{blocks("tutorial-log.md", "sh")}'
    printed = subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout
    before, after = map(float, re.findall(r"average precision +([\d.]+)", printed))
    assert after > before
    assert (tmp_path / "report.html").exists()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
