"""A path or URL, as it may be shown."""

import re

_SECRETS = re.compile(r"(?<=://)[^/:@]*:[^/]*@|\?.*")


def without_secrets(location: str) -> str:
    """A URL without its password and its query, which may hold a token."""
    return _SECRETS.sub("", location) if "://" in location else location
