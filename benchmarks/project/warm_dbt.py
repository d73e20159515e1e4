"""Real dbt without its seconds of imports: a server imports it once, and forks for each command.

The command runs under the caller's moved clock, which `CLOCK` passes on.
"""

import json
import os
import socket
import socketserver
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

CLOCK = "BENCHMARK_CLOCK"
"""The environment variable that holds the moved time, in seconds since the epoch."""

CLIENT = """#!{python} -IS
import json, os, socket, sys

if sys.argv[1:] == ["--version"]:  # The real command would ask the network for news.
    sys.exit(print("{version}"))
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    socket.send_fds(server, [b"."], [1, 2])
    server.sendall(json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]).encode() + b"\\n")
    sys.exit(server.recv(1) != b"0")
"""


@contextmanager
def warm_dbt(folder: Path) -> Iterator[None]:
    """Puts a `dbt` on the PATH that hands its command to the server."""
    address, client = str(folder / "dbt.socket"), folder / "dbt"
    client.write_text(CLIENT.format(python=sys.executable, version=version("dbt-core"), address=address))
    client.chmod(0o755)
    settings = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "DO_NOT_TRACK": "1"}
    settings["PYTHONWARNINGS"] = "ignore:resource_tracker"  # A fork leaves dbt's locks for Python's tracker to remove.
    with (
        patch.dict(os.environ, settings),
        subprocess.Popen([sys.executable, __file__, address], stdout=subprocess.PIPE) as server,
    ):
        try:
            if not server.stdout.readline():
                raise RuntimeError("The dbt server did not start.")
            yield
        finally:
            server.terminate()


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    """Runs each command in a process of its own, so that none leaves anything behind in memory."""


class Command(socketserver.StreamRequestHandler):
    """One dbt command, with its client's output, folder and environment."""

    def handle(self) -> None:
        import time_machine
        from dbt.cli.main import cli

        _, outputs, _, _ = socket.recv_fds(self.request, 1, 2)
        for number, output in enumerate(outputs, 1):
            os.dup2(output, number)
        arguments, folder, environment = json.loads(self.rfile.readline())
        os.chdir(folder)
        os.environ.update(environment)
        sys.argv = ["dbt", *arguments]
        if CLOCK in environment:
            time_machine.travel(float(environment[CLOCK])).start()
        try:
            cli()
        except SystemExit as stop:
            sys.stdout.flush()
            self.wfile.write(b"1" if stop.code else b"0")


if __name__ == "__main__":
    import dbt.adapters.duckdb
    import dbt.cli.main
    import dbt.task.build  # noqa: F401

    with Server(sys.argv[1], Command) as listener:
        print("ready", flush=True)
        listener.serve_forever()
