"""The grid's record, and how searches share the cores."""

import signal
import threading

import numpy as np
import pytest

from phreatic import DataError
from phreatic.compute import cores, grid
from phreatic.compute.population import Population


def test_every_point_is_tried_once_and_a_failure_is_recorded():
    trials = grid.search(
        {"a": [1, 2, 3], "b": [0.1, 0.2]}, lambda p: np.where(p["a"] == 1, np.nan, p["a"] - p["b"]), "score"
    )
    assert len(trials.drop_duplicates(["a", "b"])) == len(trials) == 6
    assert trials["state"].tolist() == ["fail"] * 2 + ["complete"] * 4
    assert trials.loc[trials["chosen"], ["a", "b"]].to_numpy().tolist() == [[2, 0.2]]


def test_a_grid_with_no_survivor_is_an_error():
    with pytest.raises(DataError, match="diverged"):
        grid.search({"a": [1]}, lambda points: np.array([np.inf]), "score")


def test_two_searches_split_the_cores_and_the_longer_takes_over(monkeypatch):
    monkeypatch.setattr(cores, "_count", 2)
    started, finish = threading.Event(), threading.Event()

    def shorter():
        with cores.claim():
            started.set()
            finish.wait(10)

    with cores.claim(), cores.claim():
        (other := threading.Thread(target=shorter)).start()
        started.wait(10)
        beside = cores.share()
        finish.set()
        other.join()
        assert (beside, cores.share()) == (1, 2)


@pytest.mark.parametrize(("sent", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_a_signal_during_training_is_not_taken_for_success(sent, raised):
    class Signalled(Population):
        def advance(self, step):
            signal.raise_signal(sent)

    with pytest.raises(raised) as ended:
        Signalled(3, "").run()
    assert getattr(ended.value, "code", 143) == 143
