"""Puts each bad day at its origin: the most upstream table in which that day is wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from ....records.alerts.graph import Graph
from ....records.finding import Finding, anomalies_of
from ....records.scan import BadDays


def at_their_origins(
    found: Mapping[str, Sequence[Finding]], graph: Graph, names: Mapping[str, str]
) -> tuple[BadDays, ...]:
    """Groups the findings of tables, which come parents first. The worst faults come first, and then the newest."""
    faults: dict[str, list[BadDays]] = {}
    for node, findings in found.items():
        faults[node], above = [], [each for each in graph.upstream(node) if each in faults] if findings else []
        for finding in anomalies_of(findings):
            days = finding.periods or (date.min, date.max)
            places = ((each, n) for each in (node, *reversed(above)) for n in range(len(faults[each])))
            origin, n = next((place for place in places if _overlap(faults[place[0]][place[1]].days, days)), (None, 0))
            if origin is None:
                faults[node].append(BadDays(names[node], days, (finding,)))
            elif origin == node:
                faults[node][n] = replace(faults[node][n], findings=(*faults[node][n].findings, finding))
            else:
                symptoms = tuple(dict.fromkeys([*faults[origin][n].symptoms, names[node]]))
                faults[origin][n] = replace(faults[origin][n], symptoms=symptoms)
    everywhere = (fault for each in faults.values() for fault in each)
    return tuple(sorted(everywhere, key=lambda fault: (fault.findings[0].severity or "LOW", fault.days), reverse=True))


def _overlap(one: tuple[date, date], other: tuple[date, date]) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]
