"""Judges whether a trained model is still right for the data above it."""

from ...records.settings.checks import Check, register

CHECK = "model"

register(
    Check(
        CHECK,
        "Fails when the data that the model was trained on has changed shape.",
        feature=f"{__name__}.orchestration.feature:Models",
        default=False,
        requested=lambda policy: policy.model,
        expects_table=False,
        blocks_with_all=True,
        uses_history=False,
        accepted_as=lambda finding: None,
        covered_by_acceptance=False,  # A verdict is about other assets, which may change after it was accepted.
    )
)
