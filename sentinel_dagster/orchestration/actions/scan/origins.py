"""Puts each bad day at its origin: the most upstream table in which that day is wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from ....records.alerts.graph import Graph
from ....records.finding import Finding, Severity, anomalies_of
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
            origin, n = next(((each, n) for each, n in places if _explains(faults[each][n], finding, days)), (None, 0))
            if origin is None:
                faults[node].append(BadDays(names[node], days, (finding,)))
            elif origin == node:
                faults[node][n] = replace(faults[node][n], findings=(*faults[node][n].findings, finding))
            else:
                symptoms = tuple(dict.fromkeys([*faults[origin][n].symptoms, names[node]]))
                faults[origin][n] = replace(faults[origin][n], symptoms=symptoms)
    everywhere = (fault for each in faults.values() for fault in each)
    return tuple(
        sorted(everywhere, key=lambda fault: (fault.findings[0].severity or Severity.LOW, fault.days), reverse=True)
    )


def _explains(fault: BadDays, finding: Finding, days: tuple[date, date]) -> bool:
    """Says whether a fault is about the same days, and of the same kind or as severe. A dip explains no new unit."""
    lead = fault.findings[0]
    is_alike = (lead.severity or Severity.LOW) >= (finding.severity or Severity.LOW) or lead.check == finding.check
    return is_alike and fault.days[0] <= days[1] and days[0] <= fault.days[1]
