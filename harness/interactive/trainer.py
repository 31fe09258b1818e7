"""The callback for transformers' `Trainer`."""

from collections.abc import Callable, Sequence
from typing import Any

from transformers import PreTrainedModel, TrainerCallback

from harness.analysis.results import Results
from harness.base.errors import InputError


class Scoring(TrainerCallback):
    """Each headline also joins `trainer.state.log_history`, as `harness/MODEL/BENCHMARK/TARGET`."""

    def __init__(self, score: Callable[[int], Results], live: Sequence[Any], every: int | None):
        self._score, self._live, self._every = score, live, every
        self._last: int | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        """A network that is not the one in training would give a flat curve."""
        trained = {id(tensor) for tensor in given["model"].parameters()}
        networks = [each for each in self._live if _is_network(each)]
        shared = any(id(tensor) in trained for each in networks for tensor in each.parameters())
        if not shared and (networks or not self._live):
            raise InputError(
                "None of the prepared models is the network that this Trainer trains. Prepare "
                "{'use': 'hf', 'module': trainer.model, 'tokenizer': ...}."
            )
        self._last = None
        self._log(state)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._every and state.global_step % self._every == 0:
            self._log(state)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._every:
            self._log(state)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._log(state)

    def _log(self, state: Any) -> None:
        if state.is_world_process_zero and state.global_step != self._last:
            self._last = step = state.global_step
            results, line = self._score(step), {"step": step}
            for cell in results.cells:
                for target, metric in results.headline(cell.benchmark).items():
                    if row := cell.row(target, "best", metric):
                        line[f"harness/{cell.model}/{cell.benchmark}/{target}"] = row.score
            state.log_history.append(line)


def _is_network(given: Any) -> bool:
    return hasattr(given, "modules") and any(
        isinstance(m, PreTrainedModel) for m in given.modules()
    )
