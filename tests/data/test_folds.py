import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

from harness import InputError
from harness.api import Fold, FoldPlan

IDS = [str(row) for row in range(243)]
GROUPS = [f"g{row % 24}" for row in range(243)]


@pytest.mark.parametrize(
    ("method", "splitter"),
    [
        ("shuffle-split", ShuffleSplit(10, train_size=0.9, random_state=7)),
        ("kfold", KFold(10, shuffle=True, random_state=7)),
        ("group-kfold", GroupKFold(10, shuffle=True, random_state=7)),
    ],
)
def test_published_splits_are_scikit_learns(method, splitter):
    folds = FoldPlan(method=method, inner=0, seed=7).divide(IDS, GROUPS)
    expected = splitter.split(IDS, groups=GROUPS if method == "group-kfold" else None)
    for fold, (train, test) in zip(folds, expected, strict=True):
        assert [*map(int, fold.train)] == [*train]
        assert [*map(int, fold.test)] == [*test]


@given(sizes=st.lists(st.integers(2, 5), min_size=3, max_size=25), seed=st.integers(0, 9))
def test_groups_are_held_out_whole_whatever_the_order(sizes, seed):
    ids = [f"{group}.{row}" for group, size in enumerate(sizes) for row in range(size)]

    def group(row):
        return row.split(".")[0]

    folds = FoldPlan(seed=seed).divide(ids, [*map(group, ids)])
    assert len(folds) == min(10, len(sizes))
    assert sorted(row for fold in folds for row in fold.test) == sorted(ids)
    for fold in (each for outer in folds for each in (outer, *outer.inner)):
        assert not {*map(group, fold.train)} & {*map(group, fold.test)}
    shuffled = np.random.default_rng(seed).permutation(ids).tolist()
    assert FoldPlan(seed=seed).divide(shuffled, [*map(group, shuffled)]) == folds


def test_contiguous_blocks_keep_their_gap_in_inner_folds_too():
    for outer in FoldPlan(method="contiguous", gap=5).divide(IDS, GROUPS):
        for fold in (outer, *outer.inner):
            train, test = (np.array(ids, dtype=int) for ids in (fold.train, fold.test))
            assert np.abs(train[:, None] - test).min() > 5


def test_two_groups_are_too_few():
    with pytest.raises(InputError, match="at least 3, but there are 2"):
        FoldPlan().divide(IDS, ["a"] * 100 + ["b"] * 143)


def test_a_fold_that_leaks_is_refused():
    with pytest.raises(InputError, match="both trains and tests on row 'b'"):
        Fold(("a", "b"), ("b",))
    with pytest.raises(InputError, match="inner fold"):
        Fold(("a", "b"), ("c",), (Fold(("a",), ("c",)),))
