"""A plain function from texts to arrays, as a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harness.base.errors import InputError, listing
from harness.contracts.kinds import Context, Model, Request
from harness.options.live import Live


class Function(Model):
    """It gets the list of all items' texts, and gives an array with a row for each.

    To give several layers it returns a mapping of such arrays, and the entry lists their names.
    """

    uses_reading = False
    uses_annotations = False

    function: Live

    def select_layers(self, wanted: Sequence[str]) -> Sequence[str]:
        return wanted

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        given = self.function.value(list(request.stimuli.texts))
        layers = (
            {str(k): v for k, v in given.items()} if isinstance(given, Mapping) else {"0": given}
        )
        if set(request.layers) - set(layers):
            raise InputError(
                f"{self.use} gives the layers {listing(layers)}, not {listing(request.layers)}. "
                f"Name those to score, as in {{'use': {self.use}, 'layers': {list(layers)[:3]}}}."
            )
        return {name: _rows(layers[name]) for name in request.layers}


def _rows(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # A torch tensor.
        values = values.detach().cpu().double().numpy()
    values = np.array(values.toarray() if hasattr(values, "toarray") else values)
    return values[:, None] if values.ndim == 1 else values
