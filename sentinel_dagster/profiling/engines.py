from typing import Any

from ..records.policy import Policy
from ..records.profile import Profile
from .kinds import kind_of
from .local.held import profile_held
from .local.polars_column import frame_of_polars
from .parts import Split
from .scope import Scope


def measure(table: Any, policy: Policy, split: Split | None) -> list[Profile]:
    from .local.pandas_column import frame_of_pandas

    frame = frame_of_pandas(table) if kind_of(table) == "pandas" else frame_of_polars(table)
    return profile_held(frame, Scope.of(list(frame.columns), policy), split)
