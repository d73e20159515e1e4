"""Explains what happened to a column, from the metrics that left their ranges. The most specific explanation wins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from ....records.finding import Severity
from ....records.summary import Summary
from ....records.wording import listed, number, percent, quoted, times
from ...stats.expectation import SETTLED
from ...stats.rates import share_of
from .column import UNIT_CHANGE, Column, Departure

MIN_REPLACED = 0.03
MIN_STAND_IN = 0.05
ALIKE = 0.8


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
    explanations: tuple[Callable[[Column, Summary, Departures], Diagnosis | None], ...] = (
        _respelt,
        _placeholder_number,
        _one_value_dominates,
        _rescaled,
        _new_or_vanished,
        _reformatted,
        _drifted,
        _replaced,
    )
    return next(filter(None, (explain(column, now, departures) for explain in explanations)), None)


def _respelt(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    """Finds a category that gave way to one which is spelt nearly the same. That needs no statistics."""
    seen = column.categories.seen if column.categories else {}
    # Among rare values with like names, one is often just too rare to be named as another just becomes common enough.
    surely_new = column.categories.new_in(now) if column.categories else {}
    pairs = [
        (old, new)
        for new, count in now.categories.items()
        if new not in seen
        for old, share in seen.items()
        if old not in now.categories
        and _alike(old, new, loosely=new in surely_new and 1 / 3 < share * now.sampled / count < 3)
    ]
    if not pairs:
        return None
    changes = listed((f"{quoted(old)} is now {quoted(value)}" for old, value in pairs), most=3)
    return Diagnosis("respelt", Severity.MEDIUM, f"is spelt differently: {changes}", departures.get("new"))


def _alike(old: str, new: str, *, loosely: bool) -> bool:
    """Says whether two values are spellings of one. Those that differ in a digit, as two dates do, are not."""
    if list(filter(str.isdigit, old)) != list(filter(str.isdigit, new)):
        return False
    short, long = sorted((old.strip().casefold(), new.strip().casefold()), key=len)
    if short == long or any(long[i] == long[i - 1] and long[:i] + long[i + 1 :] == short for i in range(1, len(long))):
        return True
    return loosely and SequenceMatcher(None, short, long).ratio() >= ALIKE


def _placeholder_number(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    """Finds one number far outside the usual range, such as -999, in part of a column that is otherwise as it was."""
    if not column.shape or not now.quantiles or not isinstance(now.mode, float) or "commonest" in departures:
        return None
    low, high, share = column.shape.usual[0], column.shape.usual[-1], now.commonest / now.sampled
    is_far = not low - (high - low) / 2 <= now.mode <= high + 2 * (high - low)
    is_new = all(past.mode != now.mode for past in column.good) and len(column.good) >= SETTLED
    # Ids and dates repeat a new value in every batch, but never turn negative.
    first_negative = now.mode < 0 and not any(past.negatives for past in column.good)
    usual_share = 0 if first_negative else column.good[-1].commonest / column.good[-1].sampled
    stands_out = share >= max(MIN_STAND_IN, 2 * usual_share)
    if not (is_far and is_new and stands_out and low <= now.quantiles[len(now.quantiles) // 2] <= high):
        return None
    usual = f"{number(low)} to {number(high)}"
    seen = f"is {quoted(now.mode)} in {percent(share)} of its values, which usually range from {usual}"
    return Diagnosis("placeholder", Severity.MEDIUM, seen) if "blanks" not in departures else None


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


def _reformatted(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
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


def _replaced(column: Column, now: Summary, departures: Departures) -> Diagnosis | None:
    """Finds that some values were replaced, in a list of labels that had never changed."""
    mix, usual = column.mix, column.good[-1]
    if not mix or not mix.frozen or mix.frozen_for < SETTLED or not now.buckets or now.sampled != sum(mix.frozen):
        return None
    changed = sum(max(new - old, 0) for new, old in zip(now.buckets, mix.frozen, strict=True))
    if changed < MIN_REPLACED * now.sampled or usual.distinct < usual.sampled / 2:
        return None
    seen = f"had never changed, and now differs in at least {changed:,} of its {now.sampled:,} values"
    return Diagnosis("replaced", Severity.LOW, seen)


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
