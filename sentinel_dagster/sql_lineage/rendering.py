"""Turns a model's Jinja into SQL without dbt, since a manifest from `dbt parse` holds no compiled code."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NoReturn

from jinja2 import Template, meta
from jinja2.sandbox import SandboxedEnvironment

from .model import ANY, Unreadable, digest

MAX_CHARACTERS = 200_000
"""The longest code that is read, before and after rendering."""
MAX_MACRO_CALLS = 2000
MAX_MACRO_DEPTH = 20

_WORD = re.compile(r"[^\W\d]\w*")
_ENVIRONMENT = SandboxedEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


@dataclass(frozen=True)
class ModelSql:
    text: str
    tables: Mapping[str, str]
    """The node that each table's name stands for. The names are in lower case and have no quotes."""
    stand_ins: Mapping[str, tuple[str, ...]]
    """The words that replace calls of unknown macros, each with the columns that the call may use."""


def model_sql(manifest: Mapping[str, Any], unique_id: str) -> ModelSql | None:
    """Gives a model's compiled code, or else renders it. Gives None where neither can be had."""
    node = manifest["nodes"].get(unique_id) or {}
    code = node.get("compiled_code") or node.get("raw_code")
    if not code or node.get("language", "sql") != "sql" or len(code) > MAX_CHARACTERS:
        return None
    renderer = _Renderer(manifest, unique_id)
    try:
        text = node.get("compiled_code") or renderer.render(code)
    except Exception:  # Users' templates can raise anything.
        return None
    return ModelSql(text, renderer.tables, renderer.stand_ins)


class _Returned(Exception):
    """Carries the value of dbt's `return()` out of a macro."""


def _return(value: object) -> NoReturn:
    raise _Returned(value)


class _StandIn:
    """Something that only dbt knows. It prints as one word, and can't decide a branch or fill a loop."""

    def __init__(self, words: dict[str, tuple[str, ...]], call: str, columns: tuple[str, ...] = ()) -> None:
        self._words, self._call, self._columns = words, call, columns

    def __getattr__(self, name: str) -> "_StandIn":
        if name.startswith(("_", "jinja_")) or name in ("unsafe_callable", "alters_data"):  # The sandbox asks these.
            raise AttributeError(name)
        return _StandIn(self._words, f"{self._call}.{name}", self._columns)

    def __call__(self, *args: object, **kwargs: object) -> "_StandIn | str":
        if self._call == "dbt_utils.star" and not {"prefix", "suffix"} & kwargs.keys():
            return f"{kwargs['relation_alias']}.*" if kwargs.get("relation_alias") else "*"
        given = [*args, *kwargs.values()]
        if self._call == "dbt_utils.group_by":
            return "group by " + ", ".join(map(str, range(1, int(str(given[0])) + 1)))
        if self._call.startswith("dbt.type_"):
            return "numeric" if self._call.endswith(("numeric", "float", "int")) else "text"
        columns = (*self._columns, *_WORD.findall(str(given).casefold()))
        return _StandIn(self._words, f"{self._call}{given}", columns)

    def __repr__(self) -> str:
        word = f"macro_{digest(self._call)}"
        self._words[word] = tuple(name for column in self._columns for name in self._words.get(column, [column]))
        return word

    def __bool__(self) -> bool:
        raise Unreadable(f"Only dbt knows {self._call}.")


@lru_cache(maxsize=256)
def _compiled(code: str) -> tuple[Template, set[str]]:
    """Compiles a template, and gives the names that it expects to find."""
    tree = _ENVIRONMENT.parse(code)
    return _ENVIRONMENT.from_string(tree), meta.find_undeclared_variables(tree)


class _Renderer:
    def __init__(self, manifest: Mapping[str, Any], unique_id: str) -> None:
        self._macros = manifest.get("macros") or {}
        self._node = manifest["nodes"][unique_id]
        ids = (self._node.get("depends_on") or {}).get("nodes") or ()
        self._parents = {each: manifest["nodes"].get(each) or manifest["sources"].get(each) or {} for each in ids}
        self._calls = self._depth = 0
        self.stand_ins: dict[str, tuple[str, ...]] = {}
        self.tables: dict[str, str] = {}
        for each, node in {**self._parents, unique_id: self._node}.items():
            # An ephemeral model has no relation: dbt compiles it into a CTE of this name.
            name = node.get("relation_name") or f"__dbt__cte__{node.get('alias') or node.get('name')}"
            self.tables[re.sub(r'["`\[\]]', "", name).casefold()] = self.tables[_table_word(each)] = each
        self._known = {
            "ref": self._ref,
            "source": self._source,
            "this": _table_word(unique_id),
            "config": lambda *_, **__: "",
            "log": lambda *_, **__: "",
            "var": self._variable,
            "env_var": self._variable,
            "is_incremental": lambda: (self._node.get("config") or {}).get("materialized") == "incremental",
            "execute": True,
            "return": _return,
        }

    def render(self, code: str) -> str:
        template, names = _compiled(code)
        pieces, length = [], 0
        for piece in template.generate(self._context(names)):
            pieces.append(piece)
            if (length := length + len(piece)) > MAX_CHARACTERS:
                raise Unreadable("The SQL is too long.")
        return "".join(pieces)

    def _context(self, names: set[str]) -> dict[str, object]:
        return {name: self._known.get(name) or self._macro(name) for name in names - _ENVIRONMENT.globals.keys()}

    def _macro(self, name: str) -> Callable[..., object]:
        own = self._macros.get(f"macro.{self._node.get('package_name')}.{name}")
        return partial(self._call, own) if own else _StandIn(self.stand_ins, name)

    def _call(self, macro: Mapping[str, Any], /, *args: object, **kwargs: object) -> object:
        """Renders one of the project's own macros. Where that fails, the macro may use any column."""
        self._calls += 1
        self._depth += 1
        try:
            if self._calls > MAX_MACRO_CALLS or self._depth > MAX_MACRO_DEPTH:
                raise Unreadable("The macros nest too deeply.")
            template, names = _compiled(macro["macro_sql"])
            return getattr(template.make_module(self._context(names)), macro["name"])(*args, **kwargs)
        except _Returned as returned:
            return returned.args[0]
        except Exception:
            return _StandIn(self.stand_ins, macro["name"], (ANY,))(*args, **kwargs)
        finally:
            self._depth -= 1

    def _variable(self, name: str, default: object = None) -> object:
        """Gives a variable's default, since the manifest doesn't hold its value."""
        return _StandIn(self.stand_ins, f"var.{name}") if default is None else default

    def _ref(self, *names: str, v: object = None, version: object = None) -> str:
        wanted = v or version
        (found,) = (
            each
            for each, node in self._parents.items()
            if node.get("name") == names[-1]
            and "source_name" not in node
            and names[:-1] in ((), (node.get("package_name"),))
            and str(node.get("version")) == str(wanted or node.get("latest_version"))
        )
        return _table_word(found)

    def _source(self, *names: str) -> str:
        (found,) = (each for each, node in self._parents.items() if (node.get("source_name"), node["name"]) == names)
        return _table_word(found)


def _table_word(unique_id: str) -> str:
    return f"node_{digest(unique_id)}"
