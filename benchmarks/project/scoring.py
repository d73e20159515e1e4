"""The score: what the team heard in ordinary life, and what each fault added to that."""

from dataclasses import dataclass

import sentinel_dagster as sentinel

Messages = list[sentinel.Notification]


@dataclass(frozen=True)
class Outcome:
    """What became of one fault."""

    caught: bool
    """Whether a message told of an anomaly that no message of the same shift told of without the fault."""
    at_origin: bool
    """Whether it also opened exactly one incident, at the asset at fault."""


def judge(origin: str, with_fault: Messages, without: Messages) -> Outcome:
    """Compares two plays of the same shift."""
    caught = bool(_anomalies(with_fault) - _anomalies(without))
    opened_anyway = incidents(without)
    return Outcome(caught, caught and [each for each in incidents(with_fault) if each not in opened_anyway] == [origin])


def incidents(messages: Messages) -> list[str]:
    """Lists the asset of each incident that was opened."""
    return [message.asset for message in messages if message.event == "opened"]


def report(days: int, ordinary: Messages, outcomes: dict[str, Outcome]) -> str:
    """Words the score."""
    missed = [name for name, outcome in outcomes.items() if not outcome.caught]
    astray = [name for name, outcome in outcomes.items() if outcome.caught and not outcome.at_origin]
    return (
        f"False incidents in {days} days: {len(incidents(ordinary))}\n"
        f"Messages: {len(ordinary)}\n"
        f"Faults caught: {len(outcomes) - len(missed)} of {len(outcomes)}\n"
        f"As one incident at the origin: {len(outcomes) - len(missed) - len(astray)} of {len(outcomes)}\n"
        f"Missed: {', '.join(missed) or 'none'}\n"
        f"Caught, but not as one incident at the origin: {', '.join(astray) or 'none'}"
    )


def describe(messages: Messages) -> str:
    """Gives an indented line for each message, and for each of its first anomalies."""
    lines = []
    for message in messages:
        lines.append(f"\n    {message.at:%H:%M} {message.event} at {message.asset}")
        for each in (*message.findings, *message.symptoms)[:4]:
            lines.append(f"\n        {each.asset}, {each.finding.check}: {each.finding.message}")
    return "".join(lines)


def _anomalies(messages: Messages) -> set[tuple]:
    return {
        (each.asset, each.finding.check, each.finding.rule, each.finding.column)
        for message in messages
        if message.event in ("opened", "updated")
        for each in (*message.findings, *message.symptoms)
    }
