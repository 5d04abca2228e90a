"""A real PostgreSQL in a scratch folder.

`python3 -m tests.support.postgres COMMAND...` runs a command with WORKTRAIN_TEST_DATABASE_URL set.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support import server
from tests.support.env import free_port

USER = "worktrain"
PASSWORD = "dummy-database-password"
# PostgreSQL refuses to run as root.
NOBODY = 65534


@contextmanager
def running(host: str = "127.0.0.1", *, fsync: bool = False) -> Iterator[server.Server]:
    """Its address is the URL of an empty database, whose user may create others."""
    programs = server.installed("WORKTRAIN_TEST_POSTGRES", "the folder with initdb and postgres")
    user = NOBODY if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="postgres") as scratch:
        folder, port = Path(scratch), free_port()
        initialise(programs, folder, user)
        settings = {
            "listen_addresses": host,
            "port": port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "fsync": fsync,
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [str(programs / "postgres"), "-D", "data", *options]
        url = f"postgres://{USER}:{PASSWORD}@{host}:{port}/postgres"
        with server.Server(url, command, folder, is_ready, {}, user) as started:
            yield started


def is_ready(log: str) -> bool:
    return "ready to accept" in log


def initialise(programs: Path, folder: Path, user: int | None) -> None:
    password = folder / "password"
    password.write_text(PASSWORD)
    if user is not None:
        for path in (folder, password):
            os.chown(path, user, user)
    options = ["--pgdata=data", f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
    # With the usual number of iterations, a debug build is slow to connect.
    options += ["--no-sync", "--no-locale", "--encoding=UTF8", "--set=scram_iterations=16"]
    subprocess.run(
        [programs / "initdb", *options],
        cwd=folder,
        env={},
        stdout=subprocess.DEVNULL,
        user=user,
        group=user,
        check=True,
    )
    (folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")


def main() -> int:
    with running() as database:
        environment = os.environ | {"WORKTRAIN_TEST_DATABASE_URL": database.address}
        return subprocess.run(sys.argv[1:], env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
