"""What every command shares: help, exit status, errors, and how the project and the instance are found."""

import subprocess
import sys
from importlib import import_module

import pytest

from sentinel_dagster.cli import COMMANDS
from sentinel_dagster.cli.terminal import printable
from tests.support.cli import sentinel

TINY = """
import dagster as dg
import sentinel_dagster as sentinel

plain = dg.Definitions(assets=[dg.AssetSpec("a"), dg.AssetSpec("b", deps=["a"])])
"""


def test_help_lists_every_command():
    shown = sentinel("--help", fresh=True)
    assert shown.status == 0
    assert all(f"\n  {name} " in shown.stdout for name in COMMANDS)


def test_no_commands_help_imports_anything_heavy():
    modules = ", ".join(f"sentinel_dagster.cli.commands.{name.replace('-', '_')}" for name in COMMANDS)
    heavy = "{'dagster', 'polars', 'pandas', 'numpy', 'pyarrow', 'scipy'}"
    script = f"import sys, {modules}; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_takes_json_and_exits_1_on_a_usage_error(name):
    command = import_module(f"sentinel_dagster.cli.commands.{name.replace('-', '_')}").command
    assert name == "mcp" or "--json" in [flag for option in command.params for flag in option.opts]
    refused = sentinel(name, "--no-such-option")
    assert (refused.status, refused.stdout) == (1, "")
    assert f"sentinel {name} --help" in refused.stderr


def test_a_misspelt_or_missing_command_exits_1():
    misspelt = sentinel("stauts")
    assert (misspelt.status, sentinel().status) == (1, 1)
    assert "Did you mean 'status'?" in misspelt.stderr


@pytest.mark.parametrize(
    "command",
    ["status", "report", "accept a", "silence", "export -o out", "backtest --asset a", "seed a ."],
)
def test_an_unset_dagster_home_is_named(command, tmp_path):
    refused = sentinel(*command.split(), cwd=tmp_path)
    assert refused.status == 1
    assert "DAGSTER_HOME is not set" in refused.stderr


def test_a_dagster_home_from_the_env_file_that_is_no_folder_is_not_created(tmp_path):
    (tmp_path / ".env").write_text("DAGSTER_HOME=missing\n")
    refused = sentinel("status", cwd=tmp_path)
    assert (refused.status, refused.stderr) == (1, "Error: DAGSTER_HOME is 'missing', which is not a folder.\n")
    assert not (tmp_path / "missing").exists()


def test_a_dg_project_is_found_from_a_folder_within_it(tmp_path):
    package = tmp_path / "src" / "shop"
    (package / "defs").mkdir(parents=True)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "shop"\n'
    )
    for folder in (package, package / "defs"):
        (folder / "__init__.py").touch()
    (package / "defs" / "assets.py").write_text(TINY)
    (package / "definitions.py").write_text(
        "from pathlib import Path\nimport dagster as dg\nimport sentinel_dagster as sentinel\n"
        "@dg.definitions\ndef defs():\n"
        "    return sentinel.monitor(dg.load_from_defs_folder(path_within_project=Path(__file__).parent))\n"
    )
    assert sentinel("impact", "a", "--json", cwd=package / "defs").json["assets"][0]["asset"] == "b"


def test_definitions_that_warn_while_they_load_are_found(tmp_path):
    (tmp_path / "definitions.py").write_text(
        TINY + "import warnings\n@dg.definitions\ndef defs():\n"
        "    warnings.warn('in preview')\n    return sentinel.monitor(plain)\n"
    )
    assert sentinel("impact", "a", "--json", cwd=tmp_path).json["assets"][0]["asset"] == "b"


def test_of_several_definitions_in_a_module_the_monitored_ones_are_taken(tmp_path):
    (tmp_path / "tiny.py").write_text(TINY + "watched = sentinel.monitor(plain)")
    assert sentinel("impact", "a", "-m", "tiny", "--json", cwd=tmp_path).json["assets"][0]["asset"] == "b"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "There is no Dagster project in this folder"),
        ("x = 1", "holds no Definitions"),
        ("x = 1\ny = x / 0", "(definitions.py, line 2): ZeroDivisionError"),
        ("import sys\nsys.exit(2)", "line 2): SystemExit"),
        (TINY, "wrap them in sentinel.monitor()"),
    ],
    ids=["none", "empty", "raises", "exits", "unmonitored"],
)
def test_a_project_that_does_not_load_is_explained(source, message, tmp_path):
    if source:
        (tmp_path / "definitions.py").write_text(source)
    refused = sentinel("impact", "a", cwd=tmp_path)
    assert refused.status == 1
    assert message in refused.stderr


def test_a_file_and_a_module_cannot_both_name_the_project():
    assert "not both" in sentinel("status", "-f", __file__, "-m", "shop").stderr


def test_a_traceback_is_shown_on_request(tmp_path):
    (tmp_path / "empty.csv").touch()
    shown = sentinel("--traceback", "backtest", tmp_path / "empty.csv")
    assert shown.status == 1
    assert "Traceback" in shown.stderr


def test_control_characters_are_spelt_out_and_other_scripts_kept():
    assert printable("a\x1b[2J\r\n\u202eé 迪") == r"a\x1b[2J\r\n\u202eé 迪"
