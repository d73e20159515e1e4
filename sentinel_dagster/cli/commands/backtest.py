"""Defines `sentinel backtest`, which replays a table or a stored history."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich.table import Table

from ...records.backtest import Backtest, last_day
from ...records.personal import without_personal
from ...records.settings.checks import feature_checks
from ...records.settings.policy import Policy
from ...records.wording import percent
from ...report.formatting import is_timed
from ...report.pages import backtest_page, save
from ..file_options import FileOptions, file_options
from ..options import CodeLocation, json_option, monitored, open_instance, project_options
from ..terminal import finding_json, severity_text, show, show_json, show_on_stderr, table, text, with_progress

MAX_LISTED = 50

_REPLAYING = partial(with_progress, "Replaying")
_PROFILE_FIELDS = ("key", "segment_by")
"""The policy fields that decide what a profile holds, and so can't be changed for stored profiles."""


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
@file_options
@click.option("--asset", metavar="KEY", help="Replay this asset's stored history instead of a file.")
@project_options
@click.option("--sensitivity", type=click.Choice(["low", "medium", "high"]), help="The one whose alerts are listed.")
@click.option("--set", "settings", multiple=True, metavar="FIELD=VALUE", help="A policy field, as ignore=id,note.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with charts.")
@json_option
def command(
    file: Path | None,
    options: FileOptions,
    asset: str | None,
    location: CodeLocation,
    sensitivity: str | None,
    settings: tuple[str, ...],
    html: Path | None,
    as_json: bool,
) -> None:
    """Replay a CSV, Parquet or Delta table period by period, and list the alerts that would have been sent.

    \b
    sentinel backtest orders.parquet --time-column date --html orders.html
    sentinel backtest --asset silver/orders --sensitivity low
    """
    fields: dict[str, Any] = dict(map(_field, settings)) | ({"sensitivity": sensitivity} if sensitivity else {})
    policy = Policy(**fields)
    if others := feature_checks(policy):
        raise click.UsageError(f"A backtest replays the table checks only, not {others[0]}.")
    if asset and options.given:
        raise click.UsageError(f"{options.given[0]} is for a FILE, not for --asset.")
    if file and html and html.resolve() == file.resolve():
        raise click.UsageError("--html would overwrite the table.")
    if bool(file) == bool(asset):
        raise click.UsageError("Give either a FILE or --asset KEY.")
    backtest = _of_file(file, options, policy) if file else _of_asset(str(asset), location, policy)
    show_json(_as_json(backtest)) if as_json else _show(backtest)
    if html:
        save(backtest_page(backtest), html)
        show_on_stderr(f"Wrote {html}")


def _field(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise click.BadParameter(f"{setting!r} is not FIELD=VALUE.", param_hint="--set")
    name = name.strip().replace("-", "_")
    if value.startswith(("[", "{")):
        try:
            return name, json.loads(value)
        except json.JSONDecodeError as error:
            raise click.BadParameter(f"{value!r} is not JSON: {error}.", param_hint="--set") from None
    return name, [part.strip() for part in value.split(",")] if "," in value else value


def _of_file(file: Path, options: FileOptions, policy: Policy) -> Backtest:
    from ...backtest.replay import profiled, replay, with_columns_of, with_slices

    caveats = []

    def warn(sentence: str) -> None:
        caveats.append(sentence)
        show_on_stderr(sentence)

    tables, first, last = options.periods(file, warn)
    policy = with_columns_of(policy, next(iter(tables.values())).columns)
    steps = list(with_progress("Measuring", profiled(tables, policy), len(tables)))
    backtest = replay(steps, policy, source=file.name, period=options.period or "day", progress=_REPLAYING)
    backtest = with_slices(backtest, tables.values(), policy, warn)
    private = {*policy.private, *(name for step in steps for name in step.batch.profile.private)}
    shareable = [_without_private_cells(caveat, private) for caveat in caveats]
    return replace(backtest, first_day=first, last_day=last, caveats=shareable)


def _without_private_cells(caveat: str, private: set[str]) -> str:
    """Replaces a caveat about a private column, since it may quote a cell and the page may be passed on."""
    if name := min((name for name in private if repr(name) in caveat), default=None):
        return f"The terminal showed a caveat about the private column {name!r}."
    return without_personal(caveat)


def _of_asset(asset: str, location: CodeLocation, changes: Policy) -> Backtest:
    instance, project = open_instance(), location.project()

    from ...backtest.periods import MAX_PERIODS
    from ...backtest.replay import replay, stored
    from ...orchestration.actions.snapshot import timelines_of

    name, settings = monitored(project, asset), project.settings
    policy = project.policies[name].overridden_by(changes)
    for field in _PROFILE_FIELDS:
        if getattr(policy, field) != getattr(project.policies[name], field):
            raise ValueError(f"Stored profiles were measured without that {field}. Backtest the table's file instead.")
    for metric, wanted in policy.metrics.items():
        if getattr(project.policies[name].metrics.get(metric), "sql", None) != wanted.sql:
            raise ValueError(f"Stored profiles were measured without that {metric}. Backtest the table's file instead.")
    steps = stored(timelines_of(instance, project, name, MAX_PERIODS))
    if not steps:
        raise ValueError(f"{name!r} has no stored profiles yet. Materialize it, seed it, or backtest its file.")
    return replay(
        steps,
        policy,
        source=name,
        min_severity=settings.min_severity,
        remind_after=settings.remind_after,
        progress=_REPLAYING,
    )


def _as_json(backtest: Backtest) -> dict[str, Any]:
    steps = backtest.own.steps
    return {
        "source": backtest.source,
        "period": backtest.period,
        "first": steps[0].batch.at.isoformat(),
        "last": steps[-1].batch.at.isoformat(),
        "first_day": backtest.first_day,
        "last_day": backtest.last_day,
        "caveats": backtest.caveats,
        "batches": len(steps),
        "sensitivity": backtest.sensitivity,
        "sensitivities": {
            name: {"alerts": len(trial.alerts), "incidents": trial.incidents, "flagged": len(trial.flagged)}
            for name, trial in backtest.trials.items()
        },
        "alerts": [
            {
                "at": step.batch.at.isoformat(),
                "partition": step.batch.partition,
                "alert": step.alert,
                "outcome": step.outcome,
                "severity": step.worst,
                "findings": [
                    {"since": each.since and each.since.isoformat()} | finding_json(each.finding)
                    for each in step.failing
                ],
            }
            for step in backtest.own.alerts
        ],
        "anomalies": [
            {"at": step.batch.at.isoformat(), "partition": step.batch.partition, "alert": step.alert}
            | finding_json(anomaly)
            for step in steps
            for anomaly in step.batch.anomalies
        ],
    }


def _show(backtest: Backtest) -> None:
    from ...detection.stats.expectation import LEARNING

    steps = backtest.own.steps
    span = f"{backtest.first_day} to {backtest.last_day}, {steps[0].batch.at.tzinfo}"
    show(text(f"{backtest.source}: {backtest.headline.lower()}", "bold").append(f" ({span})", "not bold"), "")
    if alerts := backtest.own.alerts:
        show(table("When", "Severity", "Alert", "Finding", rows=_alert_rows(backtest)), "")
    if len(alerts) > MAX_LISTED:
        show(f"… and {len(alerts) - MAX_LISTED:,} more. --json lists them all.", "")
    show(_comparison(backtest))
    if len(steps) <= LEARNING:
        show("", f"The first {LEARNING} batches only teach. Try a longer table, or a shorter --period.")


def _alert_rows(backtest: Backtest) -> Iterator[list[object]]:
    timed = is_timed(step.batch.at for step in backtest.own.steps)

    def when(at: datetime, timeline: str) -> str:
        if backtest.period in ("week", "month"):
            return f"{at.date()} to {last_day(at, backtest.period)}"
        return " ".join(filter(None, [f"{at:%a %Y-%m-%d}", f"{at:%H:%M}" if timed else "", timeline]))

    for step in backtest.own.alerts[:MAX_LISTED]:
        (finding, since, timeline), *others = step.failing
        message = text((f"Still open from {when(since, timeline)}: " if since else "") + finding.message)
        message.append(f" (+{len(others)} more)" if others else "", "dim")
        yield [when(step.batch.at, step.timeline), severity_text(step.worst), step.outcome, message]


def _comparison(backtest: Backtest) -> Table:
    rows = (
        [
            name + (" (listed)" if name == backtest.sensitivity else ""),
            f"{len(trial.alerts):,}",
            f"{trial.incidents:,}",
            percent(len(trial.alerts) / len(trial.steps)),
        ]
        for name, trial in backtest.trials.items()
    )
    numbers = ("Alerts", "Incidents", "Of batches")
    return table("Sensitivity", *numbers, rows=rows, numbers=numbers)
