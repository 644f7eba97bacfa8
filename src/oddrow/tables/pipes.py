"""The bytes of a pipe, as they arrive."""

import os
import queue
import threading
import time
from collections.abc import Iterator

# An empty piece marks each such time spent waiting, so that readers need no clock of their own.
PAUSE_SECONDS = 0.1
_READ_BYTES, _READS_AHEAD = 2**16, 64


def arrivals(descriptor: int) -> Iterator[bytes]:
    """Everything that has arrived so far: one line from a quiet log, large blocks from a busy pipe."""
    waiting: queue.Queue[bytes | OSError] = queue.Queue(_READS_AHEAD)

    def pump() -> None:
        try:
            while piece := os.read(descriptor, _READ_BYTES):
                waiting.put(piece)
            waiting.put(b"")
        except OSError as error:
            waiting.put(error)

    threading.Thread(target=pump, daemon=True).start()
    waited = 0.0
    while True:
        start = time.monotonic()
        try:
            first = waiting.get(timeout=max(PAUSE_SECONDS - waited, 0))
        except queue.Empty:
            waited = 0.0
            yield b""
            continue
        waited += time.monotonic() - start
        pieces = []
        for arrival in [first, *(waiting.get() for _ in range(waiting.qsize()))]:
            if isinstance(arrival, OSError):
                raise arrival
            pieces.append(arrival)
        if block := b"".join(pieces):
            yield block
        if not pieces[-1]:
            return
