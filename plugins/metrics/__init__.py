"""Built-in metrics."""

from harness import hookimpl


@hookimpl
def harness_metrics() -> dict[str, str]:
    return {
        "bits_per_byte": f"{__name__}.bits:BitsPerByte",
        "cka": f"{__name__}.similarity:Cka",
        "logistic": f"{__name__}.logistic:Logistic",
        "ols": f"{__name__}.linear:Ols",
        "pearson": f"{__name__}.correlation:Pearson",
        "pove": f"{__name__}.scorers:Pove",
        "probe_baselines": f"{__name__}.baselines:ProbeBaselines",
        "rank_accuracy": f"{__name__}.decoding:RankAccuracy",
        "rank_sum": f"{__name__}.selectivity:RankSum",
        "regression": f"{__name__}.regression:Regression",
        "ridge": f"{__name__}.linear:Ridge",
        "ridge_classifier": f"{__name__}.classes:RidgeClassifier",
        "rsa": f"{__name__}.similarity:Rsa",
        "saga": f"{__name__}.logistic:Saga",
        "twenty_vs_twenty": f"{__name__}.scorers:TwentyVsTwenty",
        "two_vs_two": f"{__name__}.decoding:TwoVsTwo",
    }
