"""Looks up public holidays in the `holidays` package."""

from collections.abc import Container
from datetime import date
from functools import cache


@cache
def holidays_of(place: str) -> Container[date]:
    """Gives the holidays of a country, such as "US", or of a part of one, such as "DE-BY"."""
    try:
        from holidays import country_holidays
    except ImportError:
        raise ValueError('holidays need a package: pip install "sentinel-dagster[holidays]"') from None
    country, _, part = place.upper().partition("-")
    try:
        return country_holidays(country, subdiv=part or None)
    except NotImplementedError:
        raise ValueError(f'no holidays are known for {place!r}: give an ISO code, such as "US" or "DE-BY"') from None
