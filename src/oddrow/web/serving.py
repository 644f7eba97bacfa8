"""Serving the page on loopback, beside the caller's own work."""

import socket
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from threading import Thread

import uvicorn

from oddrow.errors import InputError
from oddrow.triage.review.session import Session
from oddrow.web.guard import HOST, Guard, Keys
from oddrow.web.routes import application

_GRACE_SECONDS = 2  # for a verdict that is being written when the server is stopped


@contextmanager
def serving(session: Session, port: int, opens_browser: bool) -> Iterator[str]:
    """Gives the page's address."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"cannot serve the page on port {port}: {error.strerror}; choose another") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each short answer waits 40 ms
    keys, root = Keys() if opens_browser else Keys(ticket=None), f"http://{HOST}:{listener.getsockname()[1]}"
    settings = uvicorn.Config(
        Guard(application(session, keys.token), keys),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(settings)
    thread = Thread(target=copy_context().run, args=(server.run, [listener]), daemon=True)
    with listener:
        thread.start()
        try:
            if opens_browser:  # a browser in a terminal does not return until it is closed
                Thread(target=webbrowser.open, args=(f"{root}/{keys.ticket}",), daemon=True).start()
            yield f"{root}/{keys.token}/"
        finally:
            server.should_exit = True
            thread.join()
