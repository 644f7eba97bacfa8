"""The entry point: runs one command, and turns bad input into one line and exit status 2."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from typing import NoReturn

from oddrow.cli.arguments import parser
from oddrow.errors import OddrowError, OddrowWarning, naming_command_options
from oddrow.terminal import note

ALARM, BAD_INPUT = 1, 2
_BY_SIGNAL = 128  # plus its number, as shells have it


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    fails_on_alarm = getattr(options, "fail_on_alarm", False)
    with warnings.catch_warnings(), naming_command_options():
        warnings.simplefilter("always", OddrowWarning)
        once = lru_cache(maxsize=1000)(note)  # some commands read their input twice
        warnings.showwarning = lambda message, *_, **__: once(f"Note: {message}")
        try:
            has_alarms = import_module(f"oddrow.cli.{options.command}").run(options)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has what it wanted. But rows went unscored, so 0 must not say that none is odd.
            return _BY_SIGNAL + signal.SIGPIPE if fails_on_alarm else 0
        except OddrowError as error:
            note(f"oddrow: {error}")
            return BAD_INPUT
        except OSError as error:
            note(f"oddrow: {error.filename or getattr(options, 'output', None) or 'output'}: {error.strerror or error}")
            return BAD_INPUT
        except KeyboardInterrupt:
            return _BY_SIGNAL + signal.SIGINT
    return ALARM if fails_on_alarm and has_alarms else 0


def run() -> NoReturn:
    # Unwinding removes a half-written draft. Under nohup, a hang-up stays ignored.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(_BY_SIGNAL + number))
    # Every core already runs a chunk of its own, and BLAS's idle threads cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Always buffered: under PYTHONUNBUFFERED, a write that a full disk cuts short would pass for a whole one.
    descriptor = sys.stdout.fileno()
    sys.stdout = os.fdopen(descriptor, "w", encoding=sys.stdout.encoding, errors="backslashreplace", closefd=False)
    status = main()
    # What could not be written would fail once more when Python flushes at exit.
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    sys.exit(status)
