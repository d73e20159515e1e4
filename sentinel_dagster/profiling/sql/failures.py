"""Tells the failures that may pass from those that won't. Drivers share no error classes, so their text decides."""

import re

from ...records.errors import TryLater

_LOGIN = re.compile(r"password|authenticat|authoriz|login(?!-request)|credential|denied|account.*locked", re.I)
_NETWORK = re.compile(
    r"connection (refused|reset|aborted|already closed|is closed|is lost|has been closed)|(lost|terminating) connection"
    r"|could not (connect|translate host|receive data|send data)|server closed|gone away|broken ?pipe|ssl syscall"
    r"|(connect\w*|read|operation) timed out|timeout expired|name resolution|unreachable|no route to host|network error"
    r"|starting up|shutting down|in recovery|too many (clients|connections)|service unavailable|max retries exceeded"
    r"|failed to (execute request|get the response)",
    re.I,
)
_LOCK = re.compile(r"could not set lock|lock timeout|deadlock detected|database is locked|conflict with recovery", re.I)
_OF_THE_QUERY = ("DataError", "ProgrammingError")
"""The DB-API classes whose text may quote a cell, and so hold any words."""


class ConnectionLost(TryLater):
    """The error for a connection that dropped during a statement. A new one may work."""

    def __init__(self) -> None:
        super().__init__("The connection to the database was lost", was_tried=True)


def is_network_failure(error: BaseException) -> bool:
    """Says whether the server could not be reached. A refused login never counts: retries would lock the account."""
    if _LOGIN.search(str(error)):
        return False
    return isinstance(error, ConnectionError | TimeoutError) or _says(error, _NETWORK)


def is_lock(error: BaseException) -> bool:
    """Says whether another session holds a lock on the table or the database's file."""
    return _says(error, _LOCK)


def _says(error: BaseException, pattern: re.Pattern[str]) -> bool:
    return not any(cls.__name__ in _OF_THE_QUERY for cls in type(error).__mro__) and bool(pattern.search(str(error)))
