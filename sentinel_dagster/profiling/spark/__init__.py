"""Profiling on the cluster. Only the counts and a bounded sample reach the driver."""

from pyspark.sql import DataFrame

from ...records.policy import Policy
from ...records.profile import Profile
from ..partitions import Split
from .counting import count
from .sampling import samples_of
from .table import Table
from .tagging import as_profiling


def profile_spark(frame: DataFrame, policy: Policy, split: Split | None) -> list[Profile]:
    if frame.isStreaming:
        raise ValueError("A streaming frame has no end to measure. Point Policy(source=…) at the table that it writes.")
    with as_profiling(frame.sparkSession):
        table = Table.of(frame, policy, split)
        tallies, text_bytes = count(table)
        samples = samples_of(table, tallies, text_bytes)
    return [tally.profile(sample) for tally, sample in zip(tallies, samples, strict=True)]
