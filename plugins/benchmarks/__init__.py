"""Built-in benchmarks."""

from harness import hookimpl


@hookimpl
def harness_benchmarks() -> dict[str, str]:
    return {
        "alice": f"{__name__}.alice:Alice",
        "assembly": f"{__name__}.assembly:AssemblyBenchmark",
        "blank2014": f"{__name__}.blank2014:Blank2014",
        "blimp": f"{__name__}.grammar.blimp:Blimp",
        "fedorenko2016": f"{__name__}.fedorenko2016:Fedorenko2016",
        "frank2015": f"{__name__}.frank2015:Frank2015",
        "futrell2018": f"{__name__}.futrell2018:Futrell2018",
        "lebel2023": f"{__name__}.lebel2023:LeBel2023",
        "naturalstories_maze": f"{__name__}.naturalstories_maze:NaturalStoriesMaze",
        "pereira2018": f"{__name__}.pereira2018:Pereira2018",
        "pereira2018_concepts": f"{__name__}.pereira2018_concepts:Pereira2018Concepts",
        "perplexity": f"{__name__}.perplexity:Perplexity",
        "pieman": f"{__name__}.pieman:Pieman",
        "probe": f"{__name__}.probe:Probe",
        "selectivity": f"{__name__}.selectivity:Selectivity",
        "simulated": f"{__name__}.simulated:Simulated",
        "syntaxgym": f"{__name__}.grammar.syntaxgym:SyntaxGym",
        "table": f"{__name__}.table:TableBenchmark",
        "text_task": f"{__name__}.text_task:TextTask",
        "timeseries": f"{__name__}.timeseries.benchmark:TimeSeries",
        "tuckute2024": f"{__name__}.tuckute2024:Tuckute2024",
        "wehbe2014": f"{__name__}.wehbe2014:Wehbe2014",
    }


@hookimpl
def harness_metrics() -> dict[str, str]:
    return {"predictions": f"{__name__}.grammar.accuracy:Predictions"}
