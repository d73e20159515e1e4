"""Defines `sentinel silence`, which mutes an asset's alerts."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import click
from rich.table import Table

from ...records.alerts.incident import Silence
from ...records.wording import printable
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, table

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _end(context: click.Context, option: click.Parameter, value: str | None) -> datetime | timedelta | None:
    if value is None:
        return None
    if span := re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([mhdw])", value.strip().lower()):
        return timedelta(**{_UNITS[span[2]]: float(span[1])})
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        raise click.BadParameter(f"{value!r} is no span such as 4h, and no time such as 2030-01-31T09:00.") from None


@click.command()
@click.argument("key", required=False)
@click.option(
    "--for", "--until", "until", metavar="WHEN", callback=_end, help="A span (30m, 4h, 3d, 2w), or an ISO time in UTC."
)
@click.option("--reason", type=printable, default="", help="Why, for whoever wonders later.")
@click.option("--by", type=printable, help="Who. Default: your user name.")
@click.option("--lift", is_flag=True, help="End the asset's silence now.")
@project_options
@json_option
def command(
    key: str | None, until: datetime | timedelta | None, lift: bool, location: CodeLocation, as_json: bool, **note: Any
) -> None:
    """Mute an asset's alerts for a while. Its checks still run. With no KEY, list the silences.

    \b
    sentinel silence silver/orders --for 4h --reason "vendor outage"
    """
    if key is None and (until is not None or lift):
        raise click.UsageError("Name the asset to silence.")
    if key is not None and lift == (until is not None):
        raise click.UsageError("Give either --for 4h, --until TIME or --lift.")
    instance = open_instance()

    from ...orchestration.store import silences

    if key is not None:
        asset = location.key(instance, key)
        if until is not None:
            silences.silence(instance, asset, until=until, **note)
        elif asset.to_user_string() in {silence.asset for silence in silences.active_silences(instance)}:
            silences.lift(instance, asset, by=note["by"])
        else:
            raise ValueError(f"{key!r} is not silenced.")
    active = silences.active_silences(instance)
    show_json({"silences": active}) if as_json else show(silence_table(active) if active else "Nothing is silenced.")


def silence_table(silences: Iterable[Silence]) -> Table:
    rows = ([each.asset, f"{each.until:%Y-%m-%d %H:%M} UTC", each.by, each.reason] for each in silences)
    return table("Silenced", "Until", "By", "Reason", rows=rows)
