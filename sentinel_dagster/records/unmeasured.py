"""The profiles of tables that could not be measured, which make their checks warn."""

from .profile import Profile
from .settings.checks import DATA_CHECKS


def unmeasured(reason: str) -> Profile:
    """Gives a profile that holds nothing but the reason why each check has nothing to judge."""
    return Profile(problems=dict.fromkeys(DATA_CHECKS, reason))


def failed_measurement(cause: str) -> Profile:
    return unmeasured(f"The table could not be measured. {cause}.")
