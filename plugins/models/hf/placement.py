"""Where a network's weights lie: on one device, or spread over several by a device map."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any

import torch

from harness.api import InputError, cache_dir
from harness.solvers.devices import resolve_device

from .batches import out_of_memory
from .names import unprefixed


@dataclass(frozen=True)
class Spread:
    """The arguments of these names to transformers' `from_pretrained`."""

    device_map: str | Mapping[str, int | str]
    max_memory: Mapping[int | str, int] | None

    @classmethod
    def of(
        cls, device_map: str | Mapping[str, int | str], max_memory: Mapping[int | str, int] | None
    ) -> "Spread":
        if not isinstance(device_map, str):
            device_map = {path: _place(place) for path, place in device_map.items()}
        return cls(device_map, max_memory and {_place(k): int(v) for k, v in max_memory.items()})

    def _resolved(self, network: Any) -> str | dict[str, int | str]:
        if isinstance(self.device_map, str):
            return self.device_map
        return {unprefixed(path, network): place for path, place in self.device_map.items()}

    def check(self, network: Any) -> None:
        places = self._resolved(network)
        for place in (self.max_memory or ()) if isinstance(places, str) else places.values():
            name = f"cuda:{place}" if isinstance(place, int) else place
            try:
                resolve_device("cpu" if name == "disk" else name)
            except ValueError as error:
                raise InputError(
                    f"device_map cannot use the device {name!r}: {error}. Give a GPU's number, "
                    "`cpu` or `disk`."
                ) from error
        if isinstance(places, str):
            return
        for path in places.keys() - dict(network.named_modules()).keys():
            raise InputError(f"device_map: there is no module {path}.")
        for name, _ in network.named_parameters():
            if not any(not path or name.startswith(f"{path}.") for path in places):
                raise InputError(f"device_map gives {name} no device. Add a module that holds it.")

    def load(self, skeleton: Any, pretrained: Callable[..., Any]) -> Any:
        """Stored weights go straight to their devices."""
        places, limits = self._resolved(skeleton), self.max_memory and dict(self.max_memory)
        return _with_folder(
            lambda folder: pretrained(device_map=places, max_memory=limits, offload_folder=folder)
        )

    def dispatch(self, network: Any) -> Any:
        """For weights that were made on the CPU."""
        import accelerate

        places = self._resolved(network)
        if isinstance(places, str):
            whole = {"no_split_module_classes": list(network._no_split_modules or ())}
            limits = self.max_memory and dict(self.max_memory)
            if places != "sequential":
                limits = accelerate.utils.get_balanced_memory(network, limits, **whole)
            places = accelerate.infer_auto_device_map(network, limits, **whole)
        return _with_folder(
            lambda folder: accelerate.dispatch_model(network, places, offload_dir=folder)
        )


def _place(name: int | str) -> int | str:
    """Accelerate knows a GPU only by its number."""
    number = str(name).removeprefix("cuda:")
    return int(number) if number.isdecimal() else name


def _with_folder(make: Callable[[str], Any]) -> Any:
    """The folder for weights on `disk` lasts as long as the network."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    folder = mkdtemp(prefix="offload-", dir=cache_dir())
    try:
        network = make(folder)
    except BaseException:
        rmtree(folder)
        raise
    weakref.finalize(network, rmtree, folder, ignore_errors=True)
    return network


def moved(network: Any, device: Any) -> Any:
    """The network on one device."""
    if torch.device(device).type == "mps" and any(
        tensor.dtype == torch.float64 for tensor in network.parameters()
    ):
        raise InputError("MPS has no float64. Use another `dtype`, or `--device cpu`.")
    try:
        return network.to(device)
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        raise InputError(
            f"The weights do not fit on {device}. With `hf`, set `dtype: bfloat16` or "
            "`device_map: auto`."
        ) from error


def input_table(network: Any) -> torch.nn.Parameter:
    """The token embeddings, on the device that takes the input, even if they are offloaded."""
    table = network.get_input_embeddings()
    if not table.weight.is_meta:
        return table.weight
    from accelerate.utils import align_module_device

    with align_module_device(table):
        return table.weight
