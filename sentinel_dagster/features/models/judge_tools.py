"""Gives the judge all that it can learn, as numbered facts with no rows and no private values."""

from typing import Any

from ...records.profile import Profile
from .changes import is_private
from .inputs import ModelInputs
from .records import LINKS, Verdict

MAX_CHANGES = 50
MAX_NAMES = 200


class JudgeTools:
    """The opening message, and two tools. The docstrings of `lineage` and `profile` are what the judge reads."""

    def __init__(self, inputs: ModelInputs, verdict: Verdict) -> None:
        self._inputs = inputs
        self._verdict = verdict
        self.given: dict[str, str] = {}
        """What each id stands for, in words."""

    def opening(self) -> dict[str, Any]:
        verdict, features = self._verdict, self._inputs.features
        shown = {"level", "kind", "asset", "column", "path", "evidence"}
        changes = [
            self._fact(c.sentence, link=LINKS[c.link], **c.model_dump(include=shown))
            for c in verdict.changes[:MAX_CHANGES]
        ]
        return {
            "model": verdict.model,
            "features": "every column of its direct inputs" if features is None else features[:MAX_NAMES],
            "computed_level": verdict.level,
            "facts": changes + [self._fact(gap, unverified=gap) for gap in verdict.unverified[:MAX_CHANGES]],
            "changes_left_out": len(verdict.changes[MAX_CHANGES:]),
        }

    async def lineage(self, asset: str) -> dict[str, Any]:
        """The assets that an asset is made from, its columns, and their column lineage where that is known.

        Args:
            asset: The model, or an asset above it.
        """
        inputs = self._inputs
        if asset != inputs.model and asset not in inputs.graph.upstream(inputs.model):
            return {"error": "That is neither the model nor an asset above it."}
        columns = dict.fromkeys(name for c in inputs.comparisons if c.asset == asset for name in c.current.columns)
        return self._fact(
            f"The lineage of {asset}.",
            made_from=inputs.graph.parents.get(asset, ())[:MAX_NAMES],
            columns=list(columns)[:MAX_NAMES],
            column_lineage=dict(list(inputs.lineage.get(asset, {}).items())[:MAX_NAMES]),
        )

    async def profile(self, asset: str, column: str) -> dict[str, Any]:
        """A column's statistics when the model was trained, and now.

        Args:
            asset: An asset above the model.
            column: One of its columns.
        """
        comparison = next((c for c in self._inputs.comparisons if c.asset == asset), None)
        if comparison is None:
            return {"error": "There is no profile of that asset."}
        private = is_private(column, self._inputs.private)
        return self._fact(
            f"The profile of {asset}.{column}.",
            at_training=_statistics(comparison.trained[-1], column, private),
            now=_statistics(comparison.current, column, private),
        )

    def _fact(self, words: str, **content: Any) -> dict[str, Any]:
        name = f"F{len(self.given) + 1}"
        self.given[name] = words
        return {"id": name, **content}


def _statistics(profile: Profile, name: str, private: bool) -> dict[str, Any] | str:
    column = profile.columns.get(name)
    if column is None:
        return "no such column"
    counts = {"type": column.type, "rows": profile.rows, "nulls": column.nulls}
    if private or column.summary is None:
        return counts
    return counts | {"mean": column.mean} | column.summary.model_dump(include={"sampled", "distinct", "categories"})
