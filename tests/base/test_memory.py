"""The memory budget: how it is read, and that it bounds chunks without changing scores."""

import numpy as np
import pytest

from harness.api import InputError, Targets
from harness.base.memory import budget, limit


@pytest.mark.parametrize(
    ("size", "expected"),
    [("6GB", 6e9), ("6G", 6e9), (" 1.5 gb", 1.5e9), ("512MiB", 2**29), (2_000_000, 2e6)],
)
def test_sizes_are_read(size, expected):
    with budget(size) as found:
        assert found == limit() == expected


@pytest.mark.parametrize("size", ["lots", "", "6", 6, 0, "-1GB", "6 GBB", "1,5GB", True])
def test_nonsense_is_refused(size):
    with pytest.raises(InputError, match="such as 6GB"), budget(size):
        pass


def test_the_default_is_the_enclosing_budget_then_the_environments(monkeypatch):
    monkeypatch.delenv("HARNESS_MEMORY", raising=False)
    assert limit() == 4e9
    monkeypatch.setenv("HARNESS_MEMORY", "2GB")
    with budget("1GB"), budget(None):
        assert limit() == 1e9
    assert limit() == 2e9
    monkeypatch.setenv("HARNESS_MEMORY", "much")
    with pytest.raises(InputError, match="HARNESS_MEMORY"), budget(None):
        pass


def test_a_small_budget_gives_small_chunks_that_cover_the_targets():
    targets = Targets(np.arange(100_000.0).reshape(100, 1000), range(1000))
    assert len(list(targets.chunks())) == 1
    with budget("1MB"):
        chunks = [values for _, values in targets.chunks()]
    assert max(chunk.nbytes for chunk in chunks) < 1e6 / 16
    np.testing.assert_array_equal(np.hstack(chunks), targets.values)
