"""The templates that the report and the review page share. Whatever they are given stays text."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from oddrow.columns.amounts import length_of_time
from oddrow.errors import counted
from oddrow.model.calibration import percent
from oddrow.terminal import inert
from oddrow.version import __version__

_CELL_LENGTH = 80


def rendered(package: str, template: str, /, **facts: Any) -> bytes:
    """A template of `package`, which may build on the shared ones."""
    return _environment(package).get_template(template).render(facts).encode(errors="backslashreplace")


@cache
def _environment(package: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("oddrow.triage")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["version"] = __version__
    environment.filters |= {
        "count": "{:,}".format,
        "counted": counted,
        "percent": percent,
        "text": _as_text,
        "duration": length_of_time,
        "file_name": lambda path: Path(path).name,  # a page that is shared keeps no folders
    }
    return environment


def _as_text(cell: object, length: int = _CELL_LENGTH) -> str:
    text = "" if cell is None else str(cell)
    return inert(text if len(text) <= length else text[: length - 1] + "…")
