"""Real Dagster instances. Each one's `root_directory` serves as a DAGSTER_HOME."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import dagster as dg
import yaml

from tests.support.machine import free_port, need


def sqlite_instance(home, **config):
    home.mkdir(parents=True, exist_ok=True)
    (home / "dagster.yaml").write_text(yaml.safe_dump({"telemetry": {"enabled": False}, **config}))
    return dg.DagsterInstance.from_config(str(home))


def postgres_instance(home, server_url):
    import psycopg2

    database = f"test_{uuid.uuid4().hex}"
    with closing(psycopg2.connect(f"{server_url}/postgres")) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"create database {database}")
    url = f"{server_url}/{database}".replace("postgresql:", "postgresql+psycopg2:")
    return sqlite_instance(home, storage={"postgres": {"postgres_url": url}})


class PostgresUrl(str):
    """Has `stop()` and `start()`, for its server."""


@contextmanager
def postgres_server():
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    programs = Path(need("initdb", debian)).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = ("-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        run("pg_ctl", "start", *options)
        url = PostgresUrl(f"postgresql://postgres@127.0.0.1:{port}")
        url.start = lambda: run("pg_ctl", "start", *options)
        url.stop = lambda: run("pg_ctl", "stop", "-w", "-m", "fast")
        try:
            yield url
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
