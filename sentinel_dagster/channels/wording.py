"""Words a notification, the same for every channel that people read, and shortens it to fit."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import islice
from typing import TypeVar

from ..records.alerts.consumers import ExternalConsumer
from ..records.alerts.notification import Anomaly, AtRisk, Notification
from ..records.wording import counted

_CUTS = ((10, 500), (8, 300), (5, 300), (3, 200), (2, 120), (1, 60))
"""The limits to try, loosest first: the lines of each section, and the characters of each piece of text."""

_CODE_ROOM = 4
"""How many times as long as other text a line of code may be."""
_MAX_URL = 1000
_RUN_ID = 8
"""The number of characters of a run's id that Dagster's UI shows."""
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")

T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    """One line of a message, which reads "label: text". A channel that has links puts `url` on the label."""

    label: str
    text: str = ""
    url: str | None = None
    code: bool = False
    """Whether it is to be pasted into a shell or a query, and so is shown whole or not at all."""

    @property
    def rest(self) -> str:
        """What follows the label."""
        return f": {self.text}" if self.label and self.text else self.text


@dataclass(frozen=True)
class Section:
    heading: str
    lines: Sequence[Line]


@dataclass(frozen=True)
class MessageText:
    """A message in words, ready for a channel to render. Every text in it is one plain line."""

    title: str
    lead: str
    sections: Sequence[Section]
    footer: str
    url: str | None


def fit_to_limits(notification: Notification, render: Callable[[MessageText], T], fits: Callable[[T], bool]) -> T:
    """Gives the fullest rendering that fits, or else the shortest."""
    for lines, characters in _CUTS:
        rendered = render(message_text(notification, lines, characters))
        if fits(rendered):
            break
    return rendered


def message_text(notification: Notification, lines: int = _CUTS[0][0], characters: int = _CUTS[0][1]) -> MessageText:
    def shorten(line: Line) -> Line:
        if line.code:
            return line
        return Line(one_line(line.label, characters), one_line(line.text, characters), _link(line.url))

    def can_be_shown(line: Line) -> bool:
        return not line.code or line.text == one_line(line.text, _CODE_ROOM * characters)

    sections = []
    for heading, items, left_out in _sections(notification):
        shown = [shorten(line) for line in islice(filter(can_be_shown, items), lines)]
        if hidden := left_out + len(items) - len(shown):
            shown.append(Line("", f"… and {hidden:,} more, not shown"))
        if shown:
            sections.append(Section(heading, shown))
    return MessageText(
        title=title(notification),
        lead=_lead(notification, characters),
        sections=sections,
        footer=one_line(_footer(notification), characters),
        url=_link(notification.url),
    )


def plain_text(notification: Notification) -> str:
    words = message_text(notification)
    return f"{words.title}\n{body_text(words)}"


def body_text(words: MessageText) -> str:
    """Gives all of a message but its title, as plain text."""
    paragraphs = [
        "\n".join(
            [section.heading, *(f"{' ' if line.code else '-'} {line.label}{line.rest}" for line in section.lines)]
        )
        for section in words.sections
    ]
    ending = "\n".join(filter(None, [words.url, words.footer]))
    return "\n\n".join(filter(None, [words.lead, *paragraphs, ending]))


def title(notification: Notification) -> str:
    return one_line(_title(notification), 150)


def summary(notification: Notification) -> str:
    """Gives the whole message in one line of at most 600 characters."""
    return f"{title(notification)}. {_lead(notification)}".strip()


def one_line(text: str, most: int) -> str:
    """Shortens a text and turns control characters into spaces, so that users' text can't pose as a line of ours."""
    text = _INVISIBLE.sub(" ", text).strip()
    return text if len(text) <= most else text[: most - 1] + "…"


def _link(url: str | None) -> str | None:
    return url if url and len(url) <= _MAX_URL and re.fullmatch(r"(https?://|\.\./)[^\s<>|]+", url) else None


def _title(n: Notification) -> str:
    match n.event:
        case "test":
            return "Test alert from Sentinel"
        case "digest":
            return f"Digest: {counted(len(n.entries) + n.entries_left_out, 'alert')}, the worst {n.severity}"
        case "summary":
            return n.heading or "Summary"
        case "resolved":
            return f"{(n.ending or 'resolved').capitalize()}: {n.heading or n.asset}"
        case "updated":
            return f"Worse, {n.severity}: {_subject(n)}"
        case "reminder":
            return f"Still open, {n.severity}: {_subject(n)}"
        case "opened":
            return f"{n.severity}: {_subject(n)}"


def _subject(n: Notification) -> str:
    """Names what failed, such as "bronze/flights, 2013-02-08 (nulls, volume)"."""
    if n.heading:
        return n.heading
    checks = _some(list(dict.fromkeys(anomaly.finding.check for anomaly in n.findings)), 0, 3)
    return ", ".join(filter(None, [n.asset, _titled_partition(n)])) + (f" ({checks})" if checks else "")


def _titled_partition(n: Notification) -> str | None:
    return n.findings[0].partition if n.findings and n.event != "resolved" else None


def _lead(n: Notification, characters: int = 400) -> str:
    match n.event:
        case "test":
            return "This channel works. Nothing is wrong."
        case "digest":
            return "Too many came at once to send one by one."
        case _ if n.event == "summary" or n.heading:
            return one_line(n.notes[0], characters) if n.notes else ""
        case "resolved":
            flagged = len(n.partitions) + n.partitions_left_out
            still = f" Flagged data is still in {counted(flagged, 'partition')}." if flagged else ""
            return _ending(n) + still
    failing = [_seen_in(anomaly, n) + anomaly.finding.message for anomaly in n.findings or n.symptoms]
    worst = one_line(failing[0], characters) if failing else ""
    worst += "." if worst and not worst.endswith(".") else ""  # Another tool's description may have no full stop.
    at_risk = len(n.at_risk) + n.at_risk_left_out
    return f"{worst} {counted(at_risk, 'asset')} at risk.".strip() if at_risk else worst


def _seen_in(anomaly: Anomaly, n: Notification) -> str:
    return "" if anomaly.asset == n.asset else f"Seen in {anomaly.asset}: "


_ENDINGS = {
    "recovered": "Its checks pass again.",
    "accepted": "The change was accepted as the new normal.",
    "adopted": "The change lasted, so it was adopted as the new normal. The data did not go back.",
    "removed": "The asset was wiped, or it or its check is no longer in the project.",
}


def _ending(n: Notification) -> str:
    ending = n.ending or "recovered"
    was_late = {anomaly.finding.check for anomaly in n.findings} == {"late"}
    return "The data has arrived." if was_late and ending == "recovered" else _ENDINGS[ending]


def _sections(n: Notification) -> Iterable[tuple[str, Sequence[Line], int]]:
    """Yields each section's heading, its lines, and the number of items that were already cut from it."""
    resolved, titled = n.event == "resolved", _titled_partition(n)
    entries = [Line(_title(entry), _lead(entry), entry.url) for entry in n.entries]
    if n.event == "summary":
        yield "Details", [Line("", note) for note in n.notes[1:]], 0
        yield "Open incidents", entries, n.entries_left_out
        return
    yield "Alerts", entries, n.entries_left_out
    if n.heading:  # It is about many tables, whose entries say it all.
        return
    notes = "Notes", [Line("", note) for note in n.notes], 0
    if n.event != "opened":  # They hold the news: what got worse, or who accepted it.
        yield notes
    yield "Likely cause", [Line("", cause) for cause in n.causes], 0
    if resolved:
        yield "What was wrong", [_finding(a, titled, _seen_in(a, n)) for a in n.findings], n.findings_left_out
    else:
        yield "More findings", [_finding(a, titled, _seen_in(a, n)) for a in n.findings[1:]], n.findings_left_out
        yield "To see the suspect rows", suspect_rows(n.findings), 0
    if set(n.partitions) - {titled}:
        heading = "Partitions that still hold flagged data" if resolved else "Flagged partitions"
        yield heading, [Line("", _some(n.partitions, n.partitions_left_out, 10))], 0
    unmeasured = all(anomaly.finding.status == "unknown" for anomaly in (*n.findings, *n.symptoms))
    yield (
        "Also not measured" if unmeasured else "Also failing below it",
        list(_symptoms(n.symptoms, titled)),
        n.symptoms_left_out,
    )
    yield _impact(n)
    yield "Dashboards and models downstream", [_consumer(consumer) for consumer in n.consumers], 0
    if n.unaffected:
        yield "Not using the flagged columns", [Line("", _some(n.unaffected, n.unaffected_left_out, 5))], 0
    if n.event == "opened":
        yield notes
    if n.advice:
        yield "What to do", [Line("", n.advice)], 0
    yield "To accept it", [Line("", command, code=True) for command in n.commands], 0


def _finding(anomaly: Anomaly, titled: str | None, seen_in: str = "") -> Line:
    finding = anomaly.finding
    details = ", ".join(filter(None, [finding.severity, None if anomaly.partition == titled else anomaly.partition]))
    return Line(finding.check + (f" ({details})" if details else ""), seen_in + finding.message, anomaly.url)


def suspect_rows(anomalies: Sequence[Anomaly]) -> list[Line]:
    """Gives each finding's query or, where it has none, its condition."""
    findings = (anomaly.finding for anomaly in anomalies if anomaly.finding.predicate)
    return [Line("", sql, code=True) for sql in dict.fromkeys(f.query or f"WHERE {f.predicate}" for f in findings)]


def _symptoms(symptoms: Sequence[Anomaly], titled: str | None) -> Iterable[Line]:
    """Yields the worst anomaly of each asset downstream. The others mostly echo the origin's."""
    by_asset: dict[str, list[Anomaly]] = defaultdict(list)
    for anomaly in symptoms:
        by_asset[anomaly.asset].append(anomaly)
    for asset, (worst, *others) in by_asset.items():
        line = _finding(worst, titled)
        more = f" {counted(len(others), 'more finding')}." if others else ""
        yield Line(f"{asset}, {line.label}", line.text + more, line.url)


_CONSUMED = {True: "has already consumed the bad data", False: "has not consumed it", None: ""}
_ALL_CONSUMED = {
    True: "At risk: these have already consumed the bad data",
    False: "At risk: these have not consumed the bad data yet",
    None: "At risk",
}


def _impact(n: Notification) -> tuple[str, Sequence[Line], int]:
    """Gives the section on the assets at risk. What is true of all of them goes into its heading."""
    states = {entry.consumed for entry in n.at_risk}
    shared = states.pop() if len(states) == 1 and not n.at_risk_left_out else None
    return _ALL_CONSUMED[shared], [_at_risk(entry, shared) for entry in n.at_risk], n.at_risk_left_out


def _at_risk(entry: AtRisk, shared: bool | None) -> Line:
    facts = [
        f"{counted(entry.distance, 'step')} below",
        "" if entry.consumed == shared else _CONSUMED[entry.consumed],
        _named("owner", entry.owners),
        _named("partition", entry.partitions, entry.partitions_left_out),
        _named("column", entry.columns),
        "by an observed, undeclared dependency" if entry.observed else "",
        f"in code location {entry.location}" if entry.location else "",
    ]
    return Line(entry.asset, "; ".join(filter(None, facts)), entry.url)


def _consumer(consumer: ExternalConsumer) -> Line:
    kind = " ".join(filter(None, [consumer.platform, consumer.kind]))
    return Line(consumer.name, "; ".join(filter(None, [kind, _named("owner", consumer.owners)])), consumer.url)


def _footer(n: Notification) -> str:
    about = f"Sentinel, {n.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if n.event == "summary" else f"Incident {n.incident}"
    opened = f"opened {n.opened_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if n.opened_at else ""
    run = f"run {n.run_id[:_RUN_ID]}" if n.run_id else ""
    return "; ".join(filter(None, [about, opened, run, _named("owner", n.owners)]))


def _named(kind: str, names: Sequence[str], left_out: int = 0) -> str:
    """Lists names after their kind, such as "owner ana" or "columns a, b, c and 2 more"."""
    return f"{kind}{'s' * (len(names) + left_out > 1)} {_some(names, left_out, 3)}" if names else ""


def _some(names: Sequence[str], left_out: int, most: int) -> str:
    hidden = left_out + len(names[most:])
    return ", ".join(names[:most]) + (f" and {hidden:,} more" if hidden else "")
