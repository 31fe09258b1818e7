"""The protocols that the sentence benchmarks share. docs/protocols.md explains them."""

from harness.api import Aggregation, FoldPlan, Protocol, Reading

BLOCKED = Protocol(name="blocked")

BRAINSCORE_LINEAR = Protocol(
    name="brainscore-linear",
    reading=Reading(
        join="brainscore", pooling="last", special_tokens="read", final_norm=False, stride=1
    ),
    folds=FoldPlan(method="shuffle-split", count=10, inner=0, seed=1),
    metric="ols",
    aggregation=Aggregation(targets="median", subjects="pooled", folds="last", clip=True),
    layer_choice="test",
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
