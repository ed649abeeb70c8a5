import pytest
import torch

from automl_gym.runs import Progress, resolve_device, seeded


def test_seeded_draws_repeat_and_leave_the_global_generator_alone():
    def draw(seed):
        with seeded(seed):
            return torch.rand(3).tolist()

    before = torch.get_rng_state()
    assert draw(1) == draw(1) != draw(2)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_resolved_device_equals_that_of_its_tensors(device):
    assert resolve_device(device) == torch.zeros(1, device=device).device
    assert resolve_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(ValueError, match=name):
        resolve_device(name)


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_progress_shows_counts_and_figures_as_plain_text(capsys, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with Progress("[/b]", total=9, done=4) as bar:
        bar.advance(best_loss=0.123456)
    shown = capsys.readouterr()
    assert all(part in shown.err for part in ("[/b]", "5/9", "best loss 0.1235"))
    assert not shown.out


def test_hidden_progress_prints_nothing(capsys):
    with Progress("Training", total=1, show=False) as bar:
        bar.advance()
    assert capsys.readouterr() == ("", "")
