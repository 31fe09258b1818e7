"""The protocols that the sentence benchmarks share. docs/published-protocols.md has details."""

from typing import Any

from harness.api import Aggregation, FoldPlan, Protocol, Reading, blocked_v2

BLOCKED = Protocol(
    name="blocked",
    controls=[{"use": name} for name in ("word_count", "char_count", "position")],
    leak_check="oasm",
    note=(
        "`blocked` fits each target alone, and often finds nothing in single people's recordings. "
        "`protocol: blocked-v2` has far more power."
    ),
)
BLOCKED_V2 = blocked_v2(BLOCKED)

BRAINSCORE_LINEAR = Protocol(
    name="brainscore-linear",
    reading=Reading(
        join="brainscore", pooling="last", special_tokens="read", final_norm=False, stride=1
    ),
    folds=FoldPlan(method="shuffle-split", count=10, inner=0, seed=1),
    metric="ols",
    aggregation=Aggregation(targets="median", subjects="pooled", folds="last", clip=True),
    layer_choice="test",
    ceiling="extrapolation",
    leak_check="oasm",
)

BRAINSCORE_RIDGE = BRAINSCORE_LINEAR.model_copy(
    update={
        "name": "brainscore-ridge",
        "folds": FoldPlan(method="group-kfold", count=10, inner=0, seed=1234),
        "metric": {
            "use": "ridge",
            "alphas": [10.0**power for power in range(-3, 4)],
            "standardize": False,
            "search": "leave-one-out",
        },
    }
)

SCHRIMPF2021 = Protocol(
    name="schrimpf2021",
    reading=Reading(join="separate", pooling="last", special_tokens="start", window=512, stride=1),
    folds=FoldPlan(method="kfold", count=5, inner=0, seed=1),
    metric="ols",
    aggregation=Aggregation(targets="median", subjects="median", error="mad"),
    layer_choice="test",
    ceiling="extrapolation",
    leak_check="oasm",
)


def variant(protocol: Protocol, **changes: Any) -> Protocol:
    """A dataset's own form of a protocol. The changes are written as in a suite."""
    return protocol.overridden(changes).model_copy(update={"overrides": ()})


# For recordings of several subjects, from whom a ceiling can be computed.
WITH_SUBJECTS = variant(BLOCKED, ceiling="leave-one-subject-out")
WITH_SUBJECTS_V2 = blocked_v2(WITH_SUBJECTS)
