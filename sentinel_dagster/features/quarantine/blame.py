"""Says which sources and which rule account for the rejected rows."""

from collections.abc import Mapping, Sequence

from scipy.special import bdtrc

from ...records.wording import counted, listed, percent
from .counts import QuarantineCounts, RowCounts, total
from .rates import PastRate, mean_rate

BLAME_RATIO = 1.5
"""How many times the other rows' rate, or their rise, a source must have to be blamed."""
CHANCE = 0.05
"""The accepted chance of blaming one of several sources that are in fact alike."""
USUAL_BATCHES = 28

RatesBySource = Mapping[str | None, Sequence[PastRate]]
"""The past rates of each source, and of the whole table under None."""


def blame(counts: QuarantineCounts, source: str | None, past: RatesBySource) -> str:
    """Words which sources and rule are most to blame. Given a past, only rows beyond the usual rate count."""
    past = {name: points[-USUAL_BATCHES:] for name, points in past.items()}
    suspects = _sources_above_usual(counts, past) if source is None else []
    culprits = [name for name in suspects if _is_to_blame(counts, name, past)]
    if culprits:
        named = listed((f"{name} ({percent(counts.sources[name].rate)} rejected)" for name in culprits), most=3)
        rule = _worst_rule([counts.sources[name] for name in culprits], past)
        return f" Most to blame: source{'s' * (len(culprits) > 1)} {named}{rule and ' and, there, ' + rule}."
    rule = _worst_rule([counts.whole if source is None else counts.sources[source]], past)
    sentences = f" Most to blame: {rule}." if rule else ""
    return sentences + (f" No source stands out, though {suspects[0]} adds the most." if suspects else "")


def _usual_rate(source: str | None, past: RatesBySource) -> float:
    points = past.get(source) or past.get(None)
    return mean_rate(points) if points else 0


def _sources_above_usual(counts: QuarantineCounts, past: RatesBySource) -> list[str]:
    """Lists the sources with more rejected rows than usual, the largest excess first."""
    excess = {name: tally.rejected - tally.rows * _usual_rate(name, past) for name, tally in counts.sources.items()}
    return sorted((name for name in excess if excess[name] > 0), key=lambda name: -excess[name])


def _is_to_blame(counts: QuarantineCounts, source: str, past: RatesBySource) -> bool:
    whole, own, usual = counts.whole, counts.sources[source], _usual_rate(source, past)
    if own.rows == whole.rows:
        return True
    others_excess = (whole.rejected - whole.rows * _usual_rate(None, past)) - (own.rejected - own.rows * usual)
    others_rise = max(others_excess / (whole.rows - own.rows), 0)
    chance = bdtrc(own.rejected - 1, own.rows, min(usual + others_rise, 1))
    return own.rate - usual > BLAME_RATIO * others_rise and bool(chance < CHANCE / len(counts.sources))


def _worst_rule(tallies: Sequence[RowCounts], past: RatesBySource) -> str:
    now, before = total(tallies), total(past.get(None, []))
    if not now.rules:
        return ""
    rule = max(now.rules, key=lambda r: now.rules[r] - before.rules.get(r, 0) * now.rows / max(1, before.rows))
    return f"rule {rule} ({counted(now.rules[rule], 'row')})"
