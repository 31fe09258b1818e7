"""Built-in metrics."""

from harness import hookimpl


@hookimpl
def harness_metrics() -> dict[str, str]:
    return {
        "cka": f"{__name__}.similarity:Cka",
        "ols": f"{__name__}.linear:Ols",
        "pearson": f"{__name__}.correlation:Pearson",
        "ridge": f"{__name__}.linear:Ridge",
        "rsa": f"{__name__}.similarity:Rsa",
    }
