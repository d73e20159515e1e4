"""Channels that need an optional package say so when definitions load, not when the first alert is due."""

from importlib.util import find_spec


def require(module: str, *, extra: str) -> None:
    if find_spec(module) is None:
        raise ImportError(f"This channel needs {module}: pip install 'sentinel-dagster[{extra}]'")
