"""Built-in benchmarks."""

from harness import hookimpl


@hookimpl
def harness_benchmarks() -> dict[str, str]:
    return {
        "blank2014": f"{__name__}.blank2014:Blank2014",
        "pereira2018": f"{__name__}.pereira2018:Pereira2018",
        "simulated": f"{__name__}.simulated:Simulated",
        "table": f"{__name__}.table:TableBenchmark",
    }
