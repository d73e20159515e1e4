"""Works out what a planned change to one asset would do to the models and the assets below it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from ...detection.checks.schema.diff import same_type
from ...incidents.propagation import SqlStep, columns_hit
from ...records.alerts.consumers import ExternalConsumer
from ...records.alerts.graph import ColumnLineage, Graph
from ...records.profile import ColumnProfile, LogicalType, Profile
from ...records.stored import Record
from ...records.wording import listed, suggestion
from .changes import ColumnChange, changes_in
from .inputs import Comparison, ModelInputs
from .records import Level, Verdict
from .verdict import verdict_of


class AssetAtRisk(Record):
    asset: str
    distance: int
    owners: tuple[str, ...]
    columns: tuple[str, ...] | None
    """Its columns that are made from the changed ones, or None where column lineage doesn't tell."""


class Preflight(Record):
    asset: str
    level: Level
    changes: tuple[str, ...]
    unverified: tuple[str, ...]
    models: tuple[Verdict, ...]
    """The verdicts as this change alone would leave them, worst first."""
    at_risk: tuple[AssetAtRisk, ...]
    unaffected: tuple[str, ...]
    consumers: tuple[ExternalConsumer, ...]
    """The dashboards and models that a catalog knows below the asset, whichever columns they use."""


@dataclass(frozen=True, kw_only=True)
class PlannedChange:
    """Columns to drop or retype, or a sample of the new table."""

    asset: str
    drop: Sequence[str] = ()
    retype: Mapping[str, LogicalType] = field(default_factory=dict)
    sample: Profile | None = None
    types_guessed: bool = False
    """Whether the sample is a CSV file, whose column types had to be guessed."""

    def check_columns(self, latest: Profile) -> None:
        known = (self.sample or latest).columns
        for name in (*self.drop, *self.retype):
            if name not in known:
                hint = suggestion(name, known) or f" Its columns are {listed(known, 20)}."
                raise ValueError(f"{'The sample' if self.sample else self.asset} has no column {name!r}.{hint}")

    def applied_to(self, profile: Profile) -> Profile:
        planned = self.sample or profile
        columns = {name: column for name, column in planned.columns.items() if name not in self.drop}
        kept = {
            name: ColumnProfile(type=profile.columns[name].type, nulls=columns[name].nulls)
            for name in self._columns_of_unsure_type(profile)
        }
        retyped = {name: ColumnProfile(type=type) for name, type in self.retype.items() if name in columns}
        return planned.model_copy(update={"columns": columns | kept | retyped})

    def doubts(self, latest: Profile) -> list[str]:
        return [
            f"A CSV file can't show whether {name} keeps the type {latest.columns[name].type}, so it is assumed to. "
            "Give --retype, or a Parquet sample."
            for name in self._columns_of_unsure_type(latest)
        ]

    def _columns_of_unsure_type(self, profile: Profile) -> list[str]:
        read = self.sample.columns if self.sample and self.types_guessed else {}
        return [
            name
            for name, column in profile.columns.items()
            if name in read and name not in self.drop and name not in self.retype and _is_misread(column, read[name])
        ]

    def changes(self, latest: Profile, private: Sequence[str]) -> list[ColumnChange]:
        planned = Comparison(asset=self.asset, reader="", trained=[latest], current=self.applied_to(latest))
        return changes_in(planned, private=private)

    def verdict(self, inputs: ModelInputs, at: datetime) -> Verdict:
        """Computes the verdict as if nothing else had changed, so that a build fails only for this change."""
        compared = any(c.asset == self.asset for c in inputs.comparisons)
        comparisons = [self._planned(c) for c in inputs.comparisons] if compared else []
        gaps = [] if compared else [f"Training left no profile of {self.asset}."]
        verdict = verdict_of(replace(inputs, comparisons=comparisons, unverified=[*gaps, *inputs.unverified]), at=at)
        step = f"Keep the column as it is, or ship the change together with a retrained {inputs.model}."
        risks = tuple(r.model_copy(update={"next_step": step}) if r.level == "BLOCK" else r for r in verdict.risks)
        return verdict.model_copy(update={"risks": risks})

    def _planned(self, comparison: Comparison) -> Comparison:
        unchanged = (comparison.accepted or comparison.trained)[-1]
        current = self.applied_to(unchanged) if comparison.asset == self.asset else unchanged
        return replace(comparison, current=current, partition=None)


def _is_misread(was: ColumnProfile, read: ColumnProfile) -> bool:
    """Says whether saving an unchanged column as CSV could explain its new type, as it does for a postcode."""
    if same_type(was.type, read.type) or was.type == "number":
        return False
    if was.type == "boolean":
        return read.summary is not None and read.summary.distinct <= 2
    if was.type in ("date", "timestamp"):
        return read.type == "text" and _is_mostly_digits(read)
    return was.type != "text" or read.type == "boolean" or _is_mostly_digits(was)


def _is_mostly_digits(text: ColumnProfile) -> bool:
    return text.summary is None or text.summary.digits >= 0.5


def assets_below(
    graph: Graph,
    asset: str,
    changes: Sequence[ColumnChange],
    lineage: Mapping[str, ColumnLineage],
    by_sql: SqlStep | None = None,
) -> tuple[tuple[AssetAtRisk, ...], tuple[str, ...]]:
    """Lists the assets at risk, nearest first, and those that the changes don't reach."""
    hit = columns_hit(graph, asset, [change.column for change in changes if change.kind != "added"], lineage, by_sql)
    at_risk, unaffected = [], []
    for name, distance in graph.downstream(asset).items():
        columns = hit[name]
        if columns is None or columns:
            owners, made = tuple(graph.owners.get(name, ())), tuple(sorted(columns)) if columns else None
            at_risk.append(AssetAtRisk(asset=name, distance=distance, owners=owners, columns=made))
        else:
            unaffected.append(name)
    return tuple(at_risk), tuple(unaffected)
