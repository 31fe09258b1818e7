"""Tall matrices that are worked on by blocks of rows, and so are never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from harness.base.memory import at_once
from harness.solvers.devices import float64_device, gram

_VALUES = 2**21  # In one block. Larger ones are no faster.


@dataclass(frozen=True, eq=False)
class ScaledRows:
    """The matrix (source[rows] - mean) * scale, in float64."""

    source: torch.Tensor
    rows: np.ndarray
    mean: torch.Tensor
    scale: torch.Tensor

    @classmethod
    def fitted(
        cls, features: np.ndarray, rows: np.ndarray, *, standardize: bool, device: str
    ) -> tuple["ScaledRows", torch.Tensor]:
        """These rows centred and perhaps standardised, and the spread that each column then has."""
        kind = np.result_type(features.dtype, np.float32)
        source = torch.from_numpy(np.require(features, kind, ["C", "W"])).to(float64_device(device))
        ones = source.new_ones(source.shape[1], dtype=torch.float64)
        made = cls(source, np.asarray(rows), 0 * ones, ones)
        made = replace(made, mean=made.sums() / len(rows))
        spread = (made.squares() / len(rows)).sqrt_()
        # A column that varies only by rounding is constant: scaling it up would invent a feature.
        varies = spread > 4 * float(np.finfo(kind).eps) * made.mean.abs()
        scale = torch.where(varies, 1 / spread if standardize else ones, 0.0)
        return replace(made, scale=scale), spread * scale

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, rows: np.ndarray) -> "ScaledRows":
        """The same scaling of other rows of the source."""
        return replace(self, rows=rows)

    def blocks(self) -> Iterator[tuple[slice, torch.Tensor]]:
        width = max(self.source.shape[1], 1)
        step = at_once(32 * width, most=max(_VALUES // width, 256))
        for start in range(0, max(len(self), 1), step):
            block = self.source[self.rows[start : start + step]].double()
            yield slice(start, start + step), block.sub_(self.mean).mul_(self.scale)

    def sums(self) -> torch.Tensor:
        return torch.stack([block.sum(dim=0) for _, block in self.blocks()]).sum(dim=0)

    def squares(self) -> torch.Tensor:
        return torch.stack([block.square_().sum(dim=0) for _, block in self.blocks()]).sum(dim=0)

    def products(self) -> torch.Tensor:
        """X' X."""
        total = self.mean.new_zeros(len(self.mean), len(self.mean))
        for _, block in self.blocks():
            total += gram(block.T)
        return total

    def __matmul__(self, other: torch.Tensor) -> torch.Tensor:
        product = other.new_empty(len(self), other.shape[1])
        for rows, block in self.blocks():
            product[rows] = block @ other
        return product

    def transposed_times(self, other: torch.Tensor) -> torch.Tensor:
        """X' other."""
        total = other.new_zeros(len(self.mean), other.shape[1])
        for rows, block in self.blocks():
            total.addmm_(block.T, other[rows])
        return total
