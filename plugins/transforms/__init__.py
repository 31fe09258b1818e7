"""Built-in transforms."""

from harness import hookimpl


@hookimpl
def harness_transforms() -> dict[str, str]:
    return {
        "concat": f"{__name__}.units:Concat",
        "localize": f"{__name__}.localize:Localize",
        "pca": f"{__name__}.pca:Pca",
        "random_units": f"{__name__}.units:RandomUnits",
    }
