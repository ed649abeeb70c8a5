from dataclasses import replace

from automl_gym.cli import demo, main
from automl_gym.cli.search_settings import SearchSettings
from automl_gym.envs.patch_aug import EnvSettings


def test_it_runs_twice_and_ends_with_where_the_reports_are(tmp_path, monkeypatch, capsys):
    """In miniature. `make installed` runs it at its full size."""
    small = replace(demo.COMPARISON, env=EnvSettings(epochs=1, per_class=1), methods=("none",), seeds=1)
    monkeypatch.setattr(demo, "COMPARISON", small)
    monkeypatch.setattr(demo, "SEARCH", SearchSettings(evaluator="table", budget=2))
    monkeypatch.chdir(tmp_path)
    named = set()
    for _ in range(2):
        assert main(["demo", "--device", "cpu"]) == 0
        named |= {line.strip() for line in capsys.readouterr().out.splitlines()[-2:]}
    assert named == set(map(str, tmp_path.glob("runs/*/*/report.html")))
    assert len(named) == 4
