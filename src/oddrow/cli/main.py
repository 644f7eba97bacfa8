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

BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    with warnings.catch_warnings(), naming_command_options():
        warnings.simplefilter("always", OddrowWarning)
        once = lru_cache(maxsize=1000)(note)  # some commands read their input twice
        warnings.showwarning = lambda message, *_, **__: once(f"Note: {message}")
        try:
            import_module(f"oddrow.cli.{options.command}").run(options)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has what it wanted. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OddrowError as error:
            note(f"oddrow: {error}")
            return BAD_INPUT
        except OSError as error:
            note(f"oddrow: {error.filename or getattr(options, 'output', None) or 'output'}: {error.strerror or error}")
            return BAD_INPUT
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
    return 0


def run() -> NoReturn:
    # Unwinding on SIGTERM removes a half-written draft.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Every core already runs a chunk of its own, and BLAS's idle threads cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main())
