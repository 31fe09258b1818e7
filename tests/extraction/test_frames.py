"""Arrays keyed by time, on simulated recordings."""

import numpy as np
import pytest
from support.builders import score
from support.stories import FEW, RATE, story, write_study

from harness import InputError

SOUND = {"name": "sound", "use": "precomputed", "path": "sound.npz"}


def write_frames(rate=50, order=slice(None), clock=1.0, seconds=160):
    """A loudness that rises at every word."""
    times = np.arange(0, seconds, 1 / rate)
    onsets = [story(160, seed).onset.to_numpy() + 0.1 for seed in range(3)]
    loud = [np.exp(-(((times[:, None] - each) / 0.2) ** 2)).sum(axis=1) for each in onsets]
    arrays = {"time": np.tile(times, 3) * clock, "run": np.repeat([1, 2, 3], len(times))}
    arrays["loudness"] = np.concatenate(loud)[:, None]
    np.savez("sound.npz", **{name: values[order] for name, values in arrays.items()})


@pytest.fixture
def study():
    """Frames cannot say what came before the first of them, so each run's start is left out."""
    return write_study() | {"folds": FEW, "controls": [], "trim": [6, 0]}


def test_frames_recover_a_planted_signal_at_any_rate_and_in_any_order(run, study):
    found = []
    for rate, order in ((50, slice(None)), (50, slice(None, None, -1)), (10, slice(None))):
        write_frames(rate, order)
        results = run([SOUND, RATE], [study])
        found.append(score(results, model="sound", target="up"))
    assert found[0] == pytest.approx(score(results, model="rate", target="up"), abs=0.03)
    assert found[0] > 0.85 and found[1] == pytest.approx(found[0], abs=1e-9)
    assert found[2] == pytest.approx(found[0], abs=0.01)
    assert abs(score(results, model="sound", target="noise")) < 0.15


def test_frames_serve_as_a_control(run, study):
    write_frames()
    results = run([RATE, SOUND], [study | {"controls": [{"model": "sound"}]}])
    assert score(results, model="rate", target="up", metric="r2_controls") > 0.7
    assert abs(score(results, model="rate", target="up", metric="unique_r2")) < 0.05


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"clock": 1000}, "Give times in seconds"), ({"seconds": 80}, "No frame is near")],
)
def test_frames_on_another_clock_are_refused(run, study, changes, message):
    write_frames(**changes)
    with pytest.raises(InputError, match=message):
        run([SOUND], [study])
