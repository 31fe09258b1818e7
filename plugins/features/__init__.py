"""Built-in features."""

from harness import hookimpl


@hookimpl
def harness_features() -> dict[str, str]:
    return {
        "char_count": f"{__name__}.surface:CharCount",
        "position": f"{__name__}.surface:Position",
        "word_count": f"{__name__}.surface:WordCount",
    }
