"""Built-in metrics."""

from harness import hookimpl


@hookimpl
def harness_metrics() -> dict[str, str]:
    return {
        "ols": f"{__name__}.linear:Ols",
        "ridge": f"{__name__}.linear:Ridge",
    }
