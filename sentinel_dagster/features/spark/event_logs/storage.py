"""Local and remote files, through fsspec."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

StorageOptions = Mapping[str, Any]


def locate(location: str, options: StorageOptions) -> tuple["AbstractFileSystem", str]:
    """The file system of a path or URL, and the path within it."""
    from fsspec.core import url_to_fs

    if location.startswith("file:"):
        location = unquote(location)
    try:
        # A cached instance would remember its listings, and miss a log that has grown.
        filesystem, path = url_to_fs(location, skip_instance_cache=True, **options)
    except ImportError as error:
        if not location.startswith("s3"):
            raise
        raise ImportError("s3:// needs s3fs: pip install 'sentinel-dagster[spark]'") from error
    return filesystem, path
