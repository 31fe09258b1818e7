"""Each model's score beside its quality as a language model, and beside its size."""

import pandas as pd

from harness.analysis.cells import Cells

BITS = "bits_per_byte"
SIZES = ["parameters", "parameters_without_embeddings"]
COLUMNS = [
    *("benchmark", "model", "metric", "score", "ci_low", "ci_high", "trained", *SIZES),
    *("corpus", BITS, "bits_ci_low", "bits_ci_high"),
]


def model_quality(results: Cells, leaderboard: pd.DataFrame) -> pd.DataFrame:
    """A row for each model, benchmark with a target `all`, and corpus: a benchmark in bits per
    byte. A model with neither bits nor a size has no row, and a size alone has no corpus."""
    board = leaderboard[(leaderboard["target"] == "all") & (leaderboard["status"] == "ok")]
    names = {"benchmark": "corpus", "score": BITS, "ci_low": "bits_ci_low"}
    names |= {"ci_high": "bits_ci_high", "model": "model"}
    bits = board[board["metric"] == BITS][list(names)].rename(columns=names)
    facts = {cell.model: cell.record.provenance for cell in results.cells if cell.status == "ok"}
    table = board[board["metric"] != BITS][COLUMNS[:6]].merge(bits, "left", "model")
    for name, dtype in (("trained", "boolean"), *((size, "Int64") for size in SIZES)):
        table[name] = pd.array([facts[model].get(name) for model in table["model"]], dtype)
    return table.dropna(subset=[BITS, SIZES[0]], how="all")[COLUMNS].reset_index(drop=True)
