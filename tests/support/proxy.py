"""A loopback proxy in front of Postgres that is slow, drops its connections or goes silent."""

import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import dagster as dg
import psycopg2


class Proxy:
    """Has the server's `url` by way of the proxy, and the `statements` and `connections` that clients have sent."""

    def __init__(self, server_url, delay=0):
        self.delay, self.statements, self.connections = delay, [], 0
        self.is_silent, self._trap, self._sockets = False, None, set()
        self._server = ("127.0.0.1", urlsplit(server_url).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = server_url.replace(f":{self._server[1]}", f":{self._listener.getsockname()[1]}", 1)
        threading.Thread(target=self._accept, daemon=True).start()

    def at(self, text, action):
        """Calls `action` once, just before a statement with this text would reach the server."""
        self._trap = text.encode(), action

    def drop(self):
        """Cuts every open connection."""
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def go_silent(self):
        """From now on connections are accepted and kept open, but nothing passes."""
        self.is_silent = True

    def recover(self):
        self.drop()
        self.is_silent = False

    @property
    def open_connections(self):
        return len(self._sockets) // 2

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._server)
                self.connections += 1
                self._sockets |= {client, server}
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, target, from_client):
        with source, suppress(OSError):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                if from_client and data[:2] == b"Q\0":  # The start of a simple query, which is one round trip.
                    self._on_statement(data)
                if not self.is_silent:
                    target.sendall(data)
        self._sockets.discard(source)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def _on_statement(self, data):
        self.statements.append(data[5:].decode(errors="replace"))
        if (trap := self._trap) and trap[0] in data:
            self._trap = None
            trap[1]()
        time.sleep(self.delay)


class Postgres(dg.ConfigurableResource):
    url: str

    @contextmanager
    def get_connection(self):
        with closing(psycopg2.connect(self.url)) as connection:
            yield connection


def step_of_tables(server_url, count, schema, rows=20):
    """One step that reports the tables `t001`, `t002` and so on, which are made here and now."""
    names = [f"t{n:03}" for n in range(1, count + 1)]
    with closing(psycopg2.connect(server_url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(f"drop schema if exists {schema} cascade; create schema {schema}")
        for name in names:
            cursor.execute(f"create table {schema}.{name} as select n, n % 3 as k from generate_series(1, {rows}) n")
    specs = [dg.AssetSpec(name, metadata={"dagster/table_name": f"{schema}.{name}"}) for name in names]

    @dg.multi_asset(specs=specs, required_resource_keys={"warehouse"})
    def tables():
        yield from (dg.MaterializeResult(asset_key=name) for name in names)

    return tables
