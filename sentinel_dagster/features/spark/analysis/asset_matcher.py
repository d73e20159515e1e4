"""Finds the assets that a table or a path belongs to. Assets are named as "a/b"."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from ..event_logs.application import FILE_EXTENSION, Dataset

AssetLocation = tuple[str, Dataset]
"""An asset, and where it is kept."""


class AssetMatcher:
    """Matches a dataset to assets by where they are kept, or else by their names."""

    def __init__(
        self, assets: Iterable[str], *, stated: Iterable[AssetLocation] = (), written: Iterable[AssetLocation] = ()
    ) -> None:
        """Indexes the assets. `stated` locations come from their metadata, and `written` ones from their past steps."""
        self._stated, self._written = list(stated), list(written)
        self._by_last_part: dict[str, list[tuple[str, Sequence[str]]]] = defaultdict(list)
        for asset in assets:
            parts = asset.lower().split("/")
            self._by_last_part[parts[-1]].append((asset, parts))
            if len(parts) > 1:
                self._by_last_part["_".join(parts)].append((asset, ["_".join(parts)]))

    def assets_of(
        self, dataset: Dataset, *, expected: Collection[str] = (), unlikely: Collection[str] = ()
    ) -> set[str]:
        """Finds the dataset's asset, or several where the evidence can't tell them apart.

        A loose likeness of names is enough for an `expected` asset, and no likeness is for an `unlikely` one.
        """
        return (
            assets_at(dataset, self._stated)
            or assets_at(dataset, self._written) | (self.named_by(dataset) - set(unlikely))
            or {asset for asset in expected if _resembles(asset, dataset)}
            or self._only_asset_with_name(dataset) - set(unlikely)
        )

    def named_by(self, dataset: Dataset) -> set[str]:
        """Finds the assets whose key, or its last two parts, ends the table's name or the path. The longest wins."""
        for name in _names_of(dataset):
            lengths = {
                asset: length
                for asset, key in self._by_last_part.get(name[-1], ())
                if (length := _common_ending(key, name)) >= min(len(key), 2)
            }
            if lengths:
                return {asset for asset, length in lengths.items() if length == max(lengths.values())}
        return set()

    def _only_asset_with_name(self, dataset: Dataset) -> set[str]:
        namesakes = {asset for asset, _ in self._by_last_part.get(_unqualified(dataset) or "", ())}
        return namesakes if len(namesakes) == 1 else set()


def assets_at(dataset: Dataset, locations: Sequence[AssetLocation]) -> set[str]:
    """Finds the assets that are kept in this table, or else in the nearest folder that holds this path."""
    name, path = f".{dataset.table}", f"{dataset.path}/"
    tables = ((asset, f".{kept.table}") for asset, kept in locations if kept.table and dataset.table)
    folders = [(len(kept.path), asset) for asset, kept in locations if kept.path and path.startswith(f"{kept.path}/")]
    in_table = {asset for asset, table in tables if table.endswith(name) or name.endswith(table)}
    return in_table or {asset for length, asset in folders if length == max(folders)[0]}


def _names_of(dataset: Dataset) -> Iterator[Sequence[str]]:
    """Yields the names that may be a dataset's, in parts: its table's, or its path's and its parent folders'."""
    if dataset.table:
        yield dataset.table.split(".")
        return
    segments = PurePosixPath((dataset.path or "").lower()).parts
    while segments:
        yield [FILE_EXTENSION.sub("", segment).removesuffix(".db") for segment in segments]
        if not (segments[-1][0].isdigit() or FILE_EXTENSION.search(segments[-1])):
            return
        segments = segments[:-1]


def _unqualified(dataset: Dataset) -> str | None:
    """Gives the table's name, if it is in no database or in the default one."""
    name = (dataset.table or "").removeprefix("default.")
    return name if name and "." not in name else None


def _resembles(asset: str, dataset: Dataset) -> bool:
    last_part = asset.lower().rpartition("/")[2]
    if dataset.table:
        return last_part == _unqualified(dataset)
    return last_part in next(_names_of(dataset), ())


def _common_ending(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(reversed(first), reversed(second), strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
