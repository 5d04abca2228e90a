"""Temporal's development server, in a scratch folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support import server
from tests.support.env import free_port


@contextmanager
def running(
    host: str = "127.0.0.1", listen_address: str = "127.0.0.1", *, durable: bool = False
) -> Iterator[server.Server]:
    """The server calls itself at 127.0.0.1, so it must listen there too."""
    program = server.installed("WORKTRAIN_TEST_TEMPORAL", "the `temporal` program")
    with tempfile.TemporaryDirectory(prefix="temporal") as scratch:
        port = free_port()
        command = [str(program), "server", "start-dev", "--headless", "--disable-config-file"]
        command += [f"--ip={listen_address}", f"--port={port}"]
        # This option and the variable stop the server from asking its makers for a newer version.
        command += ["--dynamic-config-value=frontend.enableServerVersionCheck=false"]
        environment = {"HOME": scratch, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        if durable:
            command.append("--db-filename=temporal.db")
        address, folder = f"{host}:{port}", Path(scratch)
        with server.Server(address, command, folder, is_ready, environment) as started:
            yield started


def is_ready(log: str) -> bool:
    return "Server:" in log
