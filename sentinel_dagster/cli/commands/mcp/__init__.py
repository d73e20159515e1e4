"""Defines `sentinel mcp`, which serves read-only tools to an assistant."""

import os
import sys

import click

from ....records.heavy_imports import require
from ...options import CodeLocation, open_instance, project_options
from ...terminal import reserve_stdout


@click.command()
@project_options
def command(location: CodeLocation) -> None:
    """Serve read-only tools to an assistant, by the Model Context Protocol over stdio.

    The definitions are loaded once: start it again after changing them.
    """
    require("mcp", extra="mcp")
    protocol = reserve_stdout()
    instance, project = open_instance(), location.project()

    from .server import server_of

    server = server_of(instance, project)
    sys.stdout.flush()
    os.dup2(protocol.fileno(), 1)  # From here on, the SDK keeps stray output out of the stream.
    server.run("stdio")
