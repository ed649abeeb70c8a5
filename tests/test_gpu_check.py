import torch

from benchmarks.gpu_check import Checks, run_checks


def test_every_check_runs_on_the_cpu_and_a_failing_test_spoils_only_its_row(tmp_path):
    (tmp_path / "test_one.py").write_text("import pytest\n\n@pytest.mark.cuda\ndef test_it():\n    assert 1 > 2\n")
    sizes = {"kernel_batches": [(2, 16, 2)], "model": "small", "batch_size": 4, "upscaler_steps": 2}
    table, passed = run_checks(Checks(torch.device("cpu"), tests=str(tmp_path), seconds=0, task_seconds=0.01, **sizes))
    tests, *timings = table.splitlines()[2:]
    assert not passed
    assert "FAILED: 1 failed" in tests
    assert len(timings) == 4
    assert [row for row in timings if "FAILED" in row] == []
