"""Hashes a dbt model's code, so that a change to what it does shows, and one to its layout or comments doesn't."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .model import Query, digest

MAX_OUTLINED = 250
"""A model that names more columns than this has no outline, so a change to it may touch any of them."""

_SETTINGS = (
    *("materialized", "unique_key", "incremental_strategy", "incremental_predicates", "on_schema_change"),
    *("merge_update_columns", "merge_exclude_columns", "event_time", "begin", "batch_size", "lookback"),
    *("strategy", "updated_at", "check_cols", "hard_deletes", "invalidate_hard_deletes", "dbt_valid_to_current"),
    *("pre-hook", "post-hook", "sql_header"),
)
"""The config that bears on what a table holds, unlike its tags, grants or description."""
_CONFIG_CALL = re.compile(r"\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.S)
_TOKEN = re.compile(r"""\{#.*?#\}|--[^\n]*|/\*.*?\*/|('[^']*'|"[^"]*")|(\{[{%])-?|-?([%}]\})|(\w+|\S)""", re.S)
_WIDTH = 4


def fingerprint(manifest: Mapping[str, Any], unique_id: str) -> str:
    """Hashes a model's code, its config and every macro that it calls, however indirectly."""
    node, macros = manifest["nodes"][unique_id], manifest.get("macros") or {}
    # dbt's own macros change with its releases, which are no deploy of the team's.
    built_in = ("dbt", f"dbt_{(manifest.get('metadata') or {}).get('adapter_type')}")
    called: dict[str, str] = {}
    waiting = _needs(node, "macros")
    while waiting:
        name = waiting.pop()
        if name not in called and name in macros and macros[name].get("package_name") not in built_in:
            called[name] = _hash_of_sql(macros[name]["macro_sql"])
            waiting += _needs(macros[name], "macros")
    code, config = node.get("raw_code") or "", node.get("config") or {}
    own = _hash_of_python(code) if node.get("language") == "python" else _hash_of_sql(_CONFIG_CALL.sub("", code))
    return digest(own, _settings(config), sorted(called.items()), sorted(_needs(node, "nodes")))


def outline(query: Query | None, config: Mapping[str, Any]) -> str:
    """Gives a short hash of how a model makes its rows, followed by one for each column that it names."""
    if query is None or len(query.named) > MAX_OUTLINED:
        return ""
    stars = [(star.node, sorted(star.without)) for star in query.stars]
    return digest(query.rows.formula, stars, _settings(config))[:_WIDTH] + "".join(_column_hashes(query).values())


def touched_columns(before: str, after: str, query: Query | None) -> tuple[str, ...] | None:
    """Names the columns that a changed model makes anew or differently. None means any of them, or the rows."""
    # With equal outlines, the change lies where rendering didn't go, as in a package's macro.
    if query is None or before == after or not after or before[:_WIDTH] != after[:_WIDTH]:
        return None
    known = {before[start : start + _WIDTH] for start in range(_WIDTH, len(before), _WIDTH)}
    return tuple(name for name, short in _column_hashes(query).items() if short not in known)


def _column_hashes(query: Query) -> dict[str, str]:
    return {name: digest(name, output.formula)[:_WIDTH] for name, output in sorted(query.named.items())}


def _needs(node: Mapping[str, Any], kind: str) -> list[str]:
    return list((node.get("depends_on") or {}).get(kind) or ())


def _settings(config: Mapping[str, Any]) -> str:
    chosen = {name: config[name] for name in _SETTINGS if config.get(name)}
    return "".join(json.dumps(chosen, sort_keys=True, default=str).replace("\\n", "").split())


@lru_cache(maxsize=512)
def _hash_of_sql(code: str) -> str:
    tokens = (quoted or "".join(rest).casefold() for quoted, *rest in _TOKEN.findall(code))
    return digest(*filter(None, tokens))


def _hash_of_python(code: str) -> str:
    with suppress(SyntaxError):
        code = ast.unparse(ast.parse(code))
    return digest(code)
