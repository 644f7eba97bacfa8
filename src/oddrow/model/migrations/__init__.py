"""Bringing the parts of an older model file up to date, one version at a time.

A step works on plain trees, and states every constant that it adds. It imports nothing from the code that it
migrates to, as that will change again.
"""

from collections.abc import Callable

from oddrow.model import store
from oddrow.model.migrations import format_1
from oddrow.model.store import Contents, Part, Tree

# By a part's kind and version: the function that makes the next version's content.
STEPS: dict[tuple[str, int], Callable[[Tree], Tree]] = {
    (kind, format_1.VERSION): step for kind, step in format_1.STEPS.items()
}


def parts_of(contents: Contents) -> dict[str, Part]:
    return format_1.parts_of(contents) if contents.format == 1 else store.parts_of(contents)


def upgraded(part: Part, version: int) -> Part:
    while part.version < version:
        part = Part(part.kind, part.version + 1, STEPS[part.kind, part.version](part.content))
    return part
