"""Defines `sentinel model`, which shows a trained model's verdict."""

import sys
from collections.abc import Iterable, Iterator

import click
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel

from ...features.models.records import LINKS, Verdict
from ...records.wording import listed
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import GATE_FAILED, show, show_json, text

LEVEL_STYLES = {"PASS": "green", "WARN": "yellow", "BLOCK": "red"}
MAX_SHOWN = 20


@click.command()
@click.argument("key")
@click.option("--partition", metavar="KEY", help="Of a partitioned model. Default: the worst of its newest ones.")
@click.option("--judge", metavar="PROVIDER:MODEL", help="Ask this language model whether the changes matter.")
@project_options
@json_option
def command(key: str, partition: str | None, judge: str | None, location: CodeLocation, as_json: bool) -> None:
    """Show whether the model KEY is still valid for today's data. Exits 2 on BLOCK."""
    instance = open_instance()

    from ...features.models.orchestration.verdicts import current_verdict, model_named

    project = location.project()
    verdict = current_verdict(instance, project, model_named(project, key), partition, judge=judge)
    show_json(verdict) if as_json else show(panel(verdict))
    if verdict.level == "BLOCK":
        sys.exit(GATE_FAILED)


def panel(verdict: Verdict) -> RenderableType:
    style = LEVEL_STYLES[verdict.level]
    name = verdict.model + (f" [{verdict.partition}]" if verdict.partition else "")
    body = Group(text(verdict.summary, "bold"), *_sections(verdict))
    title = text(f"{name}: {verdict.level}", f"bold {style}")
    return Panel(body, title=title, title_align="left", border_style=style, width=110)


def _sections(verdict: Verdict) -> Iterator[RenderableType]:
    for risk in verdict.risks[:MAX_SHOWN]:
        heading = text(f"{risk.level}  ", f"bold {LEVEL_STYLES[risk.level]}") + text(risk.path, "not bold default")
        yield from _section(heading, [f"{risk.evidence}. {LINKS[risk.link]}", f"Next: {risk.next_step}"])
    if left_out := len(verdict.risks[MAX_SHOWN:]):
        yield from ("", text(f"And {left_out:,} more, which --json lists."))
    opinion = verdict.opinion
    baseline = [
        f"Trained {verdict.trained_at:%Y-%m-%d %H:%M} UTC" if verdict.trained_at else "",
        f"in run {verdict.training_run[:8]}" if verdict.training_run else "",
        f"on {listed(verdict.compared)}" if verdict.compared else "",
    ]
    sections: dict[str, Iterable[str | None]] = {
        f"The judge ({opinion and opinion.judge}) says": [claim.text for claim in (opinion.claims if opinion else ())],
        "Changed, but not used by the model": [f"{change.asset}: {change.evidence}." for change in verdict.harmless],
        "Could not be verified": verdict.unverified,
        "Consumers": [c.asset + (f" ({', '.join(c.owners)})" if c.owners else "") for c in verdict.consumers],
        "Baseline": [" ".join(filter(None, baseline)), verdict.accepted and f"Accepted by {verdict.accepted}"],
    }
    for title, lines in sections.items():
        yield from _section(text(title, "bold"), filter(None, lines))


def _section(heading: RenderableType, lines: Iterable[str]) -> Iterator[RenderableType]:
    shown = list(lines)
    if left_out := len(shown[MAX_SHOWN:]):
        shown[MAX_SHOWN:] = [f"And {left_out:,} more, which --json lists."]
    if shown:
        yield from ("", heading, *(Padding.indent(text(line), 2) for line in shown))
