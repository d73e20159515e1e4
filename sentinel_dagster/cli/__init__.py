"""The `sentinel` command. It exits 0 when all is fine, 2 when a gate failed, and 1 for anything else."""

import sys
from importlib import import_module
from typing import NoReturn

import click
from pydantic import ValidationError

from ..records.wording import cause, suggestion
from .terminal import show_on_stderr

# Each is `command` in commands/, in the module of its name. The summaries are here so that --help imports none of them.
COMMANDS = {
    "scan": "Find the bad days in a dbt project's tables, with nothing deployed.",
    "backtest": "Replay a table or stored history, and list the alerts.",
    "report": "Write the health of every asset to one HTML page.",
    "status": "List what is failing now. Exits 2 while an ERROR is open.",
    "coverage": "List what is measured of each asset, and how to measure more.",
    "explain": "Show what is wrong with one asset, why, and who is at risk.",
    "impact": "Show the assets below or above one, as a tree.",
    "accept": "Make a change the new normal, or undo that.",
    "silence": "Mute an asset's alerts for a while.",
    "seed": "Load a table's past as an asset's history.",
    "test-alert": "Send a test alert through every channel.",
    "export": "Write the history as tables, or learned rules as dbt tests.",
    "spark": "Analyse a Spark event log. Exits 2 on a breached budget.",
    "model": "Show whether a trained model is still valid. Exits 2 on BLOCK.",
    "preflight": "Show what a planned change would break. Exits 2 on BLOCK.",
    "mcp": "Serve read-only tools to an assistant, over stdio.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command {cmd_name!r}.{suggestion(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"{__name__}.commands.{cmd_name.replace('-', '_')}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="sentinel-dagster", message="sentinel %(version)s")
@click.option("--traceback", is_flag=True, help="Show where an error came from.")
def sentinel(traceback: bool) -> None:
    """Data observability for Dagster.

    Exit status: 0 fine, 2 a gate failed, 1 anything else.
    """


def main() -> NoReturn:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Click would exit 2 on a usage error, which a CI gate would take for a breach.
    try:
        sys.exit(sentinel.main(prog_name="sentinel", standalone_mode=False))
    except Exception as error:
        if "--traceback" in sys.argv[1:2] and not isinstance(error, click.ClickException):
            raise
        show_on_stderr(_explained(error))
    sys.exit(1)


def _explained(error: Exception) -> str:
    match error:
        case click.UsageError() if error.format_message().startswith("Usage:"):  # Its help, from click 8.2.
            return error.format_message()
        case click.Abort():
            return "Interrupted."
        case click.UsageError(ctx=click.Context() as context):
            return f"Error: {error.format_message()}\nSee '{context.command_path} --help'."
        case ValidationError():
            pairs = ((".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")) for e in error.errors())
            return "Error: " + "\n".join(": ".join(filter(None, pair)) for pair in pairs)
        case ValueError() | OSError() | ImportError():
            return f"Error: {error}"
    return f"Error: {cause(error)}. Run 'sentinel --traceback …' to see where it came from."
