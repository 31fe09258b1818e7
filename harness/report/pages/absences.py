"""Why a model is not applicable on a benchmark, as far as the records tell."""

from collections import Counter, defaultdict

from harness.analysis.results import Results
from harness.records.format import ModelInfo
from harness.report.pages.methods.facts import Facts

_LEFT_OUT = "The suite does not run this model on this benchmark."
_ALWAYS_LAYERS = ("hf", "features", "random_embedding", "oasm")
_ONLY_LAYERS = (*_ALWAYS_LAYERS[1:], "speech", "tuned")


def absences(results: Results, benchmark: str) -> dict[str, list[str]]:
    """The models that are not applicable, by the reason."""
    cells, found = results.select(benchmark=benchmark), defaultdict[str, list[str]](list)
    absent = {cell.model: cell.record for cell in cells if cell.status == "not_applicable"}
    scored = next((Facts(cell.record) for cell in cells if cell.status == "ok"), None)
    # Unlike models have one key only where the suite left them out, since no model is then in it.
    keys = {(each.key, each.model.key) for each in absent.values() if not each.model.reading}
    models = Counter(key for key, _ in keys)
    for name, record in absent.items():
        reason = _reason(record.model, (scored or Facts(record)).output)
        if models[record.key] > 1 and record.model.use == "hf":
            reason = _LEFT_OUT
        found[reason].append(name)
    return dict(found)


def _reason(model: ModelInfo, output: str) -> str:
    """`output` is what the benchmark asks of a model."""
    either = f"Either {_LEFT_OUT[0].lower()}{_LEFT_OUT[1:-1]}, or"
    if output.endswith("surprisal"):
        start = "This benchmark scores a model's own surprisal"
        if model.entry:
            return f"{start}, to which the option “{next(iter(model.entry))}” cannot apply."
        if model.use in _ONLY_LAYERS:
            return f"{start}, which this model does not give."
        return f"{either} the model gives no surprisal, as a bidirectional one does not."
    if model.use == "speech":
        return f"{either} the benchmark has no audio for the model to hear."
    if model.use == "tuned" or "fit_on" in model.entry:
        return f"{either} the benchmark fits no regression of the kind that the model needs."
    if model.use in _ALWAYS_LAYERS and output == "layers":
        return _LEFT_OUT
    return f"{either} the model does not give what the benchmark scores."
