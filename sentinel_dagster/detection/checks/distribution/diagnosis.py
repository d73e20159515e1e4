"""Explains what happened to a column, from the metrics that left their ranges. The most specific explanation wins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ....records.finding import Severity
from ....records.rounding import spread_of
from ....records.summary import Summary
from ....records.wording import listed, number, percent, quoted, times
from ...stats.rates import share_of
from .column import UNIT_CHANGE, Column, Departure


@dataclass(frozen=True)
class Diagnosis:
    """What is wrong with one column."""

    rule: str
    severity: Severity
    seen: str
    """What was seen, as the rest of a clause that starts with the column's name."""
    departure: Departure | None = None
    norm: str = ""
    named: Sequence[str] = ()
    """The lost or shifted categories that the sentence names."""
    share: float | None = None
    """The share of the rows that one common value fills, or that new or lost categories do."""


Departures = Mapping[str, Departure]


def diagnose(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    explanations = (_respelt, _one_value_dominates, _rescaled, _new_or_vanished, reformatted, _drifted)
    return next(filter(None, (explain(column, now, departures) for explain in explanations)), None)


def _respelt(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    """Finds a category that gave way to one which is spelt nearly the same. That needs no statistics."""
    seen = column.categories.seen if column.categories else {}
    new, gone = [v for v in now.categories if v not in seen], [v for v in seen if v not in now.categories]
    changes = [f"{quoted(old)} is now {quoted(value)}" for value in new for old in gone if _alike(old, value)]
    if not changes:
        return None
    return Diagnosis("respelt", Severity.MEDIUM, f"is spelt differently: {listed(changes, 3)}", departures.get("new"))


def _alike(old: str, new: str) -> bool:
    """Says whether two values differ only in case, in outer spaces or in one doubled letter."""
    short, long = sorted((old.strip().casefold(), new.strip().casefold()), key=len)
    doubled = (i for i in range(1, len(long)) if long[i] == long[i - 1] and not long[i].isdigit())
    return short == long or any(long[:i] + long[i + 1 :] == short for i in doubled)


def _one_value_dominates(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    if departure := departures.get("blanks"):
        what = "blank" if now.length is not None else "0"
    elif departure := departures.get("commonest"):
        value = next(iter(now.categories), now.mode)
        what = "one value" if value is None else quoted(value)
    else:
        return None
    share, usual = share_of(departure.value), share_of(departure.band.expected)
    context = (
        f"usually in {percent(usual)}" if "blanks" in departures else f"usually no value fills over {percent(usual)}"
    )
    severity = Severity.HIGH if share - usual >= 0.5 else Severity.MEDIUM
    seen, filled = f"is {what} in {percent(share)} of its values", None if "blanks" in departures else share
    return Diagnosis("placeholder", severity, seen, departure, context, share=filled)


def _rescaled(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    if not (departure := departures.get("magnitude")):
        return None
    powers = max(-300, min(departure.value - departure.band.expected, 300))
    # A new unit stretches the numbers too. Those that only moved are judged by their spread, wherever zero lies.
    spreads = spread_of(now.quantiles), spread_of(column.shape.usual.tolist() if column.shape else ())
    only_moved = min(spreads) > 0 and (math.log10(spreads[0]) - math.log10(spreads[1])) / powers < 0.5
    if only_moved and ("shape" in departures or abs(powers) < UNIT_CHANGE):
        return None
    severity = Severity.HIGH if abs(powers) >= UNIT_CHANGE else Severity.MEDIUM
    return Diagnosis("rescaled", severity, f"is {times(10**powers)} its usual size", departure)


def _new_or_vanished(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    if not column.categories:
        return None
    parts, lost = [], []
    if "new" in departures:
        new = column.categories.new_in(now)
        values = f"{'new values' if len(new) > 1 else 'a new value'}, {listed(map(quoted, new), most=3)},"
        parts.append(f"has {values} in {percent(sum(new.values()) / now.sampled)} of its rows")
    if "missed" in departures:
        gone = column.categories.missing_from(now)
        lost = sorted(gone, key=gone.__getitem__, reverse=True)
        values = listed(map(quoted, lost), most=3)
        parts.append(f"has lost {values}, usually {percent(sum(gone.values()))} of its rows")
    if not parts:
        return None
    rule, metric = ("new_category", "new") if "new" in departures else ("vanished_category", "missed")
    share = share_of(max(departures[each].value for each in ("new", "missed") if each in departures))
    return Diagnosis(rule, Severity.MEDIUM, ", and ".join(parts), departures[metric], named=lost[:3], share=share)


def reformatted(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    for metric, kind in (("upper", "capitals"), ("digits", "digits"), ("lower", "small letters")):
        if departure := departures.get(metric):
            share, usual = percent(departure.value), percent(min(max(departure.band.expected, 0), 1))
            seen = f"is written differently: {share} of its characters are {kind}, and usually {usual}"
            return Diagnosis("format", Severity.MEDIUM, seen, departure)
    if departure := departures.get("length"):
        length, usual = (number(summary.length or 0) for summary in (now, column.good[-1]))
        seen = f"is written differently: its values are {length} bytes long on average, and usually {usual}"
        return Diagnosis("format", Severity.MEDIUM, seen, departure)
    return None


def _drifted(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    if column.shape and (departure := departures.get("shape")):
        usual = column.good[-1].model_copy(update={"quantiles": tuple(column.shape.usual)})
        return Diagnosis("drift", Severity.MEDIUM, shifted(usual, now), departure)
    if departure := departures.get("mix"):
        value = _most_moved(column.good[-1], now)
        named = [] if value is None else [value]
        return Diagnosis("drift", Severity.MEDIUM, remixed(column.good[-1], now), departure, named=named)
    return None


def shifted(before: Summary, after: Summary) -> str:
    """Describes shifted numbers by the quartile that moved most, or else by their tails."""
    old, new = np.array(before.quantiles), np.array(after.quantiles)
    last = len(old) - 1
    places = {"median": last // 2, "lower quartile": last // 4, "upper quartile": 3 * last // 4}
    moves = {name: abs(new[i] - old[i]) * (2 if name == "median" else 1) for name, i in places.items()}
    name = max(moves, key=moves.__getitem__)
    if not moves[name]:
        return "has shifted in its tails"
    now, was = new[places[name]], old[places[name]]
    shown = quoted if number(now) == number(was) else number
    return f"has shifted: its {name} is {shown(now)}, and was {shown(was)}"


def remixed(before: Summary, after: Summary) -> str:
    """Describes a changed mix of text values by the category whose share moved most."""
    if not after.categories or (value := _most_moved(before, after)) is None:
        return "holds a different mix of values"
    now, was = (
        percent(s.categories[value] / s.sampled) if value in s.categories else "rare or absent" for s in (after, before)
    )
    return f"has a different mix: {quoted(value)} is {now}, and was {was}"


def _most_moved(before: Summary, after: Summary) -> str | None:
    old, new = ({value: n / s.sampled for value, n in s.categories.items()} for s in (before, after))
    moves = {value: abs(new.get(value, 0) - old.get(value, 0)) for value in old | new}
    return max(moves, key=moves.__getitem__) if moves and max(moves.values()) >= 0.02 else None
