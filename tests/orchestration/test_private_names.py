"""Finds a use of a name that Dagster doesn't mark public, anywhere but in `internals`."""

import ast
import inspect
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import dagster as dg
import pytest
from dagster._annotations import is_public
from pydantic import BaseModel

import sentinel_dagster
from sentinel_dagster.orchestration import private_names as needed

SOURCES = {
    path.relative_to(root).as_posix(): ast.parse(path.read_text())
    for root in [Path(sentinel_dagster.__file__).parent]
    for path in root.rglob("*.py")
    if path.name != "internals.py"
}
NODES = [node for tree in SOURCES.values() for node in ast.walk(tree)]
MAPPING = "dagster._core.definitions.partitions.utils.mapping"
ELSEWHERE = {"info", "warning", "debug", "error", "log", "value"}
"""Words that the standard library's objects have too. Names are matched without their types."""


def members(public):
    """The methods and properties of the classes that Dagster exports, and of their bases."""
    classes = {base for name in dir(dg) if isinstance(cls := getattr(dg, name), type) for base in cls.__mro__}
    return {
        name
        for cls in classes
        if cls.__module__.startswith("dagster")
        for name, member in vars(cls).items()
        if inspect.isfunction(member) or isinstance(member, property | cached_property | classmethod | staticmethod)
        if not name.startswith("__") and (not isinstance(member, cached_property) and is_public(member)) == public
    }


def private_names():
    ours = {node.name for node in NODES if isinstance(node, ast.FunctionDef)}
    ours |= {node.target.id for node in NODES if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)}
    ours |= {node.attr for node in NODES if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    builtin = {name for cls in (dict, list, set, str, Path, BaseModel) for name in dir(cls)}
    fields = {name for each in dir(dg) for name in getattr(getattr(dg, each), "_fields", ())}
    listed = {name for names in needed.UNMARKED.values() for name in names.split()}
    wrapped = {"_replace", "step_context", "resource_fn", "asset_entry"}
    return (
        members(public=False) - members(public=True) - ours - builtin - fields - set(dir(dg)) - listed - ELSEWHERE
    ) | wrapped


def uses(tree, private):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (name for name in names if name.startswith("dagster") and "._" in name)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "internals"):
            is_hidden = ast.unparse(node).startswith("dg._")
            if is_hidden or (node.attr in private and ast.unparse(node) != "parts._replace"):  # That is of a URL.
                yield ast.unparse(node)


def imports_dagster(tree):
    return any(
        "dagster" in ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)
    )


def test_only_internals_uses_a_private_name():
    """Wrap it in `internals`, or list it in `UNMARKED` if it is a plain accessor of a public class."""
    private = private_names()
    found = {
        name: sorted(set(uses(tree, private)))
        for name, tree in SOURCES.items()
        if "orchestration" in name or imports_dagster(tree)
    }
    assert {name: used for name, used in found.items() if used} == {}


@pytest.mark.parametrize(
    "code",
    [
        "from dagster._core.events import DagsterEvent",
        "dg._check.invariant(True)",
        "context.get_step_execution_context()",
        "instance.event_log_storage",
        "records._replace(after_storage_id=1)",
    ],
)
def test_each_kind_of_private_use_is_found(code):
    assert list(uses(ast.parse(code), private_names()))


def test_every_listed_name_is_still_there():
    assert needed.moved_names() == []


def test_every_private_import_is_listed():
    tree = ast.parse(Path(sentinel_dagster.__file__).with_name("orchestration").joinpath("internals.py").read_text())
    listed = {home.replace(":", ".") for home in needed.WRAPPED}
    listed |= {f"{home}.{name}" for home, names in needed.WRAPPED.items() for name in names.split()}
    assert set(uses(tree, set())) <= listed


@pytest.mark.parametrize(
    ("name", "gone"),
    [
        ("dagster._core.events.AssetObservationData", "del dagster._core.events.AssetObservationData"),
        (MAPPING, f"sys.modules[{MAPPING!r}] = None"),
    ],
)
def test_a_name_that_moved_is_named_and_the_run_is_unharmed(name, gone):
    program = f"""
import sys, dagster, pandas
{gone}
import sentinel_dagster as sentinel

@dagster.asset
def orders(context):
    sentinel.attach(context, pandas.DataFrame({{"a": [1]}}))

defs = sentinel.monitor(dagster.Definitions([orders]))
run = defs.resolve_implicit_global_asset_job_def().execute_in_process()
assert run.success and not run.get_asset_check_evaluations()
defs.resolve_sensor_def("sentinel_alerts")(dagster.build_sensor_context())
"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert f"UserWarning: Nothing is monitored: Dagster {dg.__version__} no longer has {name}" in said
    assert said.splitlines()[-1].startswith("RuntimeError: Nothing is monitored")
