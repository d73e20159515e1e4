"""Fits what recurs by the calendar. Flagged batches count here, because a season's first instances are flagged."""

from dataclasses import dataclass

import numpy as np

from . import robust
from .robust import Floats
from .schedule import Schedule, Season

SIGNIFICANT = 1.5
"""A slot's effect under this many standard errors is taken for noise. More would miss weak seasons, fewer fit luck."""
ESTABLISHED = 3
"""Once a slot has come round this often, its effect is required and not only allowed. Two could be chance."""


@dataclass(frozen=True)
class Effects:
    """The seasons' effects, with a row for each series and a column for each batch, the judged one last."""

    values: Floats
    error_correction: Floats
    """The factor that corrects a batch's error, which looks too small because the batch helped to fit its own slot."""
    tentative: Floats
    """The part of the last effect that rests on too few instances."""


def seasonal_effects(schedule: Schedule, values: Floats) -> Effects:
    series, length = values.shape
    total = Effects(np.zeros((series, length + 1)), np.ones((series, length + 1)), np.zeros(series))
    if not schedule.seasons:
        return total
    residuals = values - robust.centred_medians(values, max(7, schedule.cycle))
    each = np.arange(series)
    for rivals in schedule.seasons:
        fits = [_fit(season, residuals - total.values[:, :-1]) for season in rivals]
        best = np.argmin([loss for loss, _ in fits], axis=0)
        total = Effects(
            total.values + np.array([fit.values for _, fit in fits])[best, each],
            total.error_correction * np.array([fit.error_correction for _, fit in fits])[best, each],
            total.tentative + np.array([fit.tentative for _, fit in fits])[best, each],
        )
    return total


def _fit(season: Season, residuals: Floats) -> tuple[Floats, Effects]:
    """Fits each slot's effect, shrunk by its noise. It also gives a loss that charges for every slot used."""
    members = np.where(season.members >= 0, residuals[:, season.members], np.nan)
    instances = robust.counts(members)
    # Of two middle values the one nearer zero: more than half of a slot's batches must agree.
    effects = np.where(instances > 1, np.clip(0, *robust.middles(members)), 0)
    noise = robust.spread(residuals - _by_batch(effects, season)[:, :-1], 0.8)[:, None]
    doubt = SIGNIFICANT**2 * (np.pi / 2) * noise**2 / np.maximum(instances - 1, 1)
    effects *= np.maximum(0, 1 - doubt / np.maximum(effects**2, 1e-18))
    used = effects != 0
    error_correction = np.where(used, np.sqrt((instances + 1) / np.maximum(instances - 1, 1)) - 1, 0)
    fitted = _by_batch(effects, season)
    loss = np.nansum(np.abs(residuals - fitted[:, :-1]), axis=1) + noise[:, 0] * used.sum(1)
    tentative = _by_batch(np.where(instances < ESTABLISHED, effects, 0), season)[:, -1]
    return loss, Effects(fitted, 1 + _by_batch(error_correction, season), tentative)


def _by_batch(by_slot: Floats, season: Season) -> Floats:
    return np.where(season.slots >= 0, by_slot[:, season.slots], 0)
