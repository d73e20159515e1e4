"""Defines `sentinel test-alert`, which tries every channel."""

import sys

import click

from ..options import CodeLocation, json_option, project_options
from ..terminal import show, show_json, table, text


@click.command()
@project_options
@json_option
def command(location: CodeLocation, as_json: bool) -> None:
    """Send a test alert through every channel, whatever its filters. Exits 1 if any of them fails."""
    project = location.project()

    from ...orchestration.alerts.deliver.direct import NO_CHANNEL, send_test_alert

    errors = send_test_alert(project)
    if not errors:
        raise ValueError(NO_CHANNEL)
    if as_json:
        show_json({"channels": [{"channel": name, "ok": not error, "error": error} for name, error in errors.items()]})
    else:
        rows = ([name, text(f"failed: {e}", "red") if e else text("works", "green")] for name, e in errors.items())
        show(table("Channel", "Outcome", rows=rows))
    if any(errors.values()):
        sys.exit(1)
