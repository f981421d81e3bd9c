"""Runs the app in a web server that keeps no record of who asked."""

import gc
import os
import socket
import sys
from collections.abc import Sequence

import uvicorn
from fastapi import FastAPI

from deniable.collector.limits import MAX_CONNECTIONS, MIN_TOKEN_LENGTH
from deniable.collector.service import Collector
from deniable.collector.storage.database import open_database
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.web.app import build_app


def configure(app: FastAPI, proxies: Sequence[str] = ()) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        access_log=False,
        log_level="error",  # a warning about a bad request would tell its time
        ws="none",
        server_header=False,
        proxy_headers=bool(proxies),
        forwarded_allow_ips=list(proxies),
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=10,
    )


def _read_token(variable: str) -> str | None:
    token = os.environ.get(variable, "").strip()
    if token and (len(token) < MIN_TOKEN_LENGTH or not token.isascii()):
        raise InputError(f"{variable} must have at least {MIN_TOKEN_LENGTH} characters, all ASCII")
    return token or None


def serve(db: str, host: str, port: int, proxies: Sequence[str], rate: int, new_token: bool) -> None:
    given = _read_token("DENIABLE_ADMIN_TOKEN")
    read_token = _read_token("DENIABLE_READ_TOKEN")
    if given and new_token:
        raise InputError(
            f"the token comes from DENIABLE_ADMIN_TOKEN, so change that and leave out {argument('new_token')}"
        )
    try:  # before a token is made, since it is shown only once
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port} ({error.strerror}). Try another {argument('port')}."
        ) from None
    with listener:
        collector = Collector(open_database(db), given, rate, read_token=read_token)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        if token := collector.token.establish(new_token):
            print(f"Admin token, shown only this once: {token}")
        print(f"Serving on {url}\nThe dashboard is at {url}/dashboard and the lab at {url}/lab", flush=True)
        server = uvicorn.Server(configure(build_app(collector), proxies))
        # Under load the garbage collector would walk the libraries again and again, and the thread that
        # commits would wait 5 ms for the interpreter after each statement.
        gc.freeze()
        gc.set_threshold(50_000)
        sys.setswitchinterval(0.0005)
        server.run([listener])
