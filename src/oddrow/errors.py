"""What Oddrow raises and warns about."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)
_is_command: ContextVar[bool] = ContextVar("is_command", default=False)


class OddrowError(ValueError):
    """Base of Oddrow's errors. The message is one line that names the cause."""


class InputError(OddrowError):
    """A table, file, model or option cannot be used as given."""


class TrainingError(OddrowError):
    """Training diverged or collapsed, so there is no model."""

    @classmethod
    def of(cls, outcome: str, sign: str) -> TrainingError:
        remedy = option("lower learning_rate", "try another --seed or --method")
        return cls(f"training {outcome}: {sign}; {remedy}")


class OddrowWarning(UserWarning):
    """The work went on, but something about the input deserves a look."""


def refuse_unless(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Say where bad input lies, for code that cannot know: `subject` goes before its message."""
    try:
        yield
    except InputError as error:
        if not subject:
            raise
        raise InputError(f"{subject}: {error}") from error


def warn(message: str) -> None:
    if (messages := _collected.get()) is None:
        warnings.warn(message, OddrowWarning, stacklevel=2)
    else:
        messages.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Hold one task's warnings back. Unlike `catch_warnings`, this is safe beside other threads."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def option(python: str, command: str) -> str:
    """An option as the caller would write it, for a message that either face may show."""
    return command if is_command() else python


def is_command() -> bool:
    return _is_command.get()


@contextmanager
def naming_command_options(wanted: bool = True) -> Iterator[None]:
    token = _is_command.set(wanted)
    try:
        yield
    finally:
        _is_command.reset(token)


def quoted(value: object, width: int = 40) -> str:
    """User text for a message: cut short, with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def listed(values: Iterable[object], most: int = 8, width: int = 40) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(quoted(item, width) for item in items[:most]) + more


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
