"""A pretend GPU, so that the code for one runs wherever the tests do.

Every tensor really lies on the CPU, and the values are the CPU's. But memory that was asked for on
the device is marked, as is all that is computed from it, and such tensors are refused whatever a
real device refuses. It cannot show a device's own rounding, memory, speed or missing operators.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

CPU = torch.device("cpu")
# These need a value on the host, or a shape that depends on values.
READS = {"item", "tolist", "nonzero", "equal", "allclose", "unique", "masked_select"}
READS |= {"__bool__", "__float__", "__int__", "__index__"}
# These take tensors from two devices.
BRIDGES = {"copy_", "__set__", "view_as", "expand_as", "_has_compatible_shallow_copy_type"}
FROM_HOST = {"tensor", "as_tensor", "new_tensor"}


def _leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in _leaves(part)]
    return [value]


def _is_real(value):
    return type(value) in (torch.Tensor, torch.nn.Parameter) and not value.is_meta


def _is_marked(value):
    return _is_real(value) and hasattr(value.untyped_storage(), "on_pretend_device")


class PretendDevice(TorchFunctionMode):
    """`work` names each operation on the device, and `waits` each that the host would wait for."""

    def __init__(self, kind):
        super().__init__()
        self.device, self.work, self.waits = torch.device(kind, 0), [], []

    def __torch_function__(self, function, _, args=(), named=None):
        name, named = getattr(function, "__name__", ""), named or {}
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "type_as"):
            return self._move(function, name, args, named)
        if name == "_parse_to":
            return function(*args, **named)
        given = _leaves([args, named])
        used = any(map(_is_marked, given))
        asked = named.get("device")
        arrives = used if asked is None else self._is_ours(asked)
        if name in BRIDGES or not (used or arrives):
            return function(*args, **named)
        self.work.append(name)
        if name in ("__getitem__", "__setitem__"):
            self._check_index(*args)
        elif asked is None:
            self._check_together(name, given)
        if any(isinstance(each, torch.Generator) for each in given):
            raise RuntimeError(f"Expected a '{self.device.type}' generator, but found 'cpu'.")
        if name in READS or (name in FROM_HOST and not _is_marked(args[-1])):
            self.waits.append(name)
        result = function(*args, **(named if asked is None else named | {"device": CPU}))
        if name == "as_tensor" and used != arrives:
            result = result.clone()  # Or it would share its memory with the other side.
        return self._mark(result) if arrives else result

    def _is_ours(self, device):
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
        if device.type in ("cpu", "meta"):
            return False
        if (device.type, device.index or 0) != (self.device.type, 0):
            raise RuntimeError(f"There is no device {device}.")
        return True

    def _mark(self, result):
        for tensor in filter(_is_real, _leaves(result)):
            if self.device.type == "mps" and tensor.dtype == torch.float64:
                raise TypeError("The MPS framework does not support float64.")
            tensor.untyped_storage().on_pretend_device = True
        return result

    def _attribute(self, getter, tensor):
        if not _is_marked(tensor):
            return getter(tensor)
        answers = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
        name = getter.__self__.__name__
        # Gradients are made inside the backward pass, which this mode does not see.
        return answers[name] if name in answers else self._mark(getter(tensor))

    def _move(self, function, name, args, named):
        tensor, dtype = args[0], args[0].dtype
        arrives = (left := _is_marked(tensor)) and name != "cpu"
        for each in (*args[1:], *named.values()):
            if isinstance(each, torch.Tensor):
                arrives, dtype = _is_marked(each), each.dtype
            elif isinstance(each, torch.dtype):
                dtype = each
            elif isinstance(each, str | torch.device) or type(each) is int:
                if each in ("meta", torch.device("meta")):
                    return function(*args, **named)
                arrives = self._is_ours(each)
        if not (left or arrives):
            return function(*args, **named)
        if left != arrives:
            self.waits.append(name)
        moved = tensor.to(dtype, copy=left != arrives or named.get("copy", False))
        return self._mark(moved) if arrives else moved

    def _check_together(self, name, given):
        if name in ("numpy", "__array__"):
            raise TypeError(f"A tensor on {self.device} cannot become an array. Use `.cpu()`.")
        # A single number may stay on the host.
        strays = [x for x in given if _is_real(x) and x.ndim and not _is_marked(x)]
        arrays = [x for x in given if isinstance(x, np.ndarray) and name not in FROM_HOST]
        if strays or arrays:
            raise RuntimeError(f"{name} expected one device, but found {self.device} and cpu.")

    def _check_index(self, tensor, index, value=None):
        parts = [each for each in _leaves(index) if isinstance(each, torch.Tensor | np.ndarray)]
        if not _is_marked(tensor) and any(map(_is_marked, parts)):
            raise RuntimeError(f"An index on {self.device} cannot index a tensor on the cpu.")
        if value is not None and parts:  # Without an index of tensors, it is a plain copy.
            self._check_together("index_put_", [tensor, value] if _is_marked(tensor) else [tensor])
        if any(not _is_marked(each) or each.dtype == torch.bool for each in parts):
            self.waits.append("index")


@contextmanager
def pretending(kind):
    """Within this, torch has one device of this kind: `cuda` or `mps`."""
    answers = {"get_rng_state": None, "set_rng_state": None}
    if kind == "cuda":
        answers |= {"is_current_stream_capturing": False, "get_device_capability": (9, 0)}
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(getattr(torch, kind), name, return_value=answer))
        yield stack.enter_context(PretendDevice(kind))
