from automl_gym.cli import demo, main


def test_it_runs_twice_and_ends_with_where_the_reports_are(tmp_path, monkeypatch, capsys):
    """In miniature. `make installed` runs it at its full size."""
    monkeypatch.setattr(demo, "BENCH", demo.BENCH | {"methods": ["none"], "seeds": 1, "workers": 1})
    monkeypatch.setattr(demo, "SEARCH", {"evaluator": "table", "budget": 2})
    monkeypatch.chdir(tmp_path)
    named = set()
    for _ in range(2):
        assert main(["demo", "--device", "cpu"]) == 0
        named |= {line.strip() for line in capsys.readouterr().out.splitlines()[-2:]}
    assert named == set(map(str, tmp_path.glob("runs/*/*/report.html")))
    assert len(named) == 4
