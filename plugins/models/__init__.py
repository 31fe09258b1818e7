"""Built-in models and inits."""

from harness import hookimpl


@hookimpl
def harness_models() -> dict[str, str]:
    return {
        "brainscore": f"{__name__}.external.brainscore:BrainScoreSubject",
        "features": f"{__name__}.baselines.features:Features",
        "hf": f"{__name__}.hf.model:HuggingFace",
        "oasm": f"{__name__}.baselines.oasm:Oasm",
        "precomputed": f"{__name__}.external.precomputed:Precomputed",
        "random_embedding": f"{__name__}.baselines.embeddings:RandomEmbedding",
        "speech": f"{__name__}.speech.model:Speech",
        "static_embedding": f"{__name__}.baselines.embeddings:StaticEmbedding",
        "tuned": f"{__name__}.tuning.tuned:Tuned",
    }


@hookimpl
def harness_inits() -> dict[str, str]:
    return {
        "gaussian": f"{__name__}.inits:Gaussian",
        "untrained": f"{__name__}.inits:Untrained",
        "untrained-2021": f"{__name__}.inits:Untrained2021",
    }
