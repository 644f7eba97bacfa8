"""What the two Dask runners share: tasks that bring their warnings home, and merging their results as a tree."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from oddrow.engine.runners import Merge
from oddrow.errors import collecting_warnings, is_command, naming_command_options, warn

_FAN_IN = 4
_MOST_WARNINGS = 1000


class Outcome(NamedTuple):
    result: Any
    warnings: list[str]

    def received(self) -> Any:
        for message in self.warnings:
            warn(message)
        return self.result


class Task:
    """A call for a worker. It is opaque to Dask, which would take dataclasses and tuples among the arguments apart."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.work, self.is_command = partial(function, *arguments), is_command()

    def __call__(self, *more: Any) -> Outcome:
        with collecting_warnings() as messages, naming_command_options(self.is_command):
            return Outcome(self.work(*more), messages[:_MOST_WARNINGS])


def merged_as_tree(outcomes: list[Any], merge: Merge[Any], submit: Callable[..., Any]) -> Any:
    """One pending outcome from many, merged a few at a time so that no worker holds more than those."""

    def join(*some: Outcome) -> Outcome:
        result = merge(outcome.result for outcome in some if outcome.result is not None)
        return Outcome(result, [message for outcome in some for message in outcome.warnings])

    while len(outcomes) > 1:
        outcomes = [submit(join, *outcomes[start : start + _FAN_IN]) for start in range(0, len(outcomes), _FAN_IN)]
    return outcomes[0]
