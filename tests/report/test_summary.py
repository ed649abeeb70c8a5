import numpy as np
import pytest

from automl_gym.report.compare import summary_table
from automl_gym.report.summary import all_differences, summarise, t_interval


def runs_of(method, accuracies, grid="2×2"):
    common = {"method": method, "grid": grid, "train_seconds": 1.0, "entropy": None, "warning": None}
    return [
        common | {"seed": seed, "test_accuracy": accuracy, "error": "diverged" if accuracy is None else None}
        for seed, accuracy in enumerate(accuracies)
    ]


def test_differences_are_paired_by_seed_and_leave_out_what_diverged():
    runs = [*runs_of("none", [0.1, 0.9, 0.5, 0.3]), *runs_of("a2c", [0.12, None, 0.52, 0.32])]
    plain, learned = summarise(runs)
    assert plain["difference"] is None
    assert (learned["seeds"], learned["diverged"], learned["difference"]["wins"]) == (3, 1, 3)
    assert learned["difference"]["interval"] == pytest.approx([0.02, 0.02])
    assert all_differences(runs)[0]["mean"] == pytest.approx(0.02)


def test_a_row_is_measured_against_the_first_method_on_its_own_grid():
    runs = [*runs_of("random", [0.5]), *runs_of("random", [0.7], "4×4"), *runs_of("a2c", [0.6], "4×4")]
    assert summarise(runs)[2]["difference"] == {"mean": pytest.approx(-0.1), "interval": None, "wins": 0, "pairs": 1}


@pytest.mark.parametrize("seeds", [2, 3, 4, 10])
def test_intervals_hold_the_true_mean_as_often_as_they_claim(seeds):
    samples = np.random.default_rng(0).normal(size=(2000, seeds)).tolist()
    low, high = np.array(list(map(t_interval, samples))).T
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.015)


def test_on_uneven_classes_the_table_leads_with_the_balanced_accuracy():
    lazy, fair = runs_of("lazy", [0.92]), runs_of("fair", [0.9])
    lazy[0]["balanced_accuracy"], fair[0]["balanced_accuracy"] = 0.5, 0.9
    heads, rows = summary_table(summarise(lazy + fair), {"env": {"validation": False}})
    assert heads[2] == "Balanced test accuracy (%)"
    assert [row[2:5] for row in rows] == [["50.00", "92.00", "–"], ["90.00", "90.00", "+40.00"]]
