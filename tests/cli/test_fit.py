import signal

import numpy as np
import pytest
from PIL import Image, ImageCms
from skimage.data import astronaut

from automl_gym.cli import main
from automl_gym.data import read_image
from automl_gym.runs import load_state, read_run
from automl_gym.sr import RECIPES, Upscaler, read_pairs
from tests.processes import fill_the_disk


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    folder = tmp_path_factory.mktemp("<b>&photos")
    Image.fromarray(astronaut()[:200, 100:301]).save(folder / "photo.png")
    options = "--architecture inv-f16-k3-b1 --steps 120 --batch-size 2 --scale 3 --device cpu"
    return ["fit", "--data", str(folder), "--test", str(folder), "--allow-overlap", *options.split()]


@pytest.fixture(scope="module")
def fitted(arguments, tmp_path_factory):
    out = tmp_path_factory.mktemp("fit")
    assert main([*arguments, "--out", str(out)]) == 0
    return read_run(out)


def test_the_saved_model_scores_what_the_result_says(fitted):
    quality = Upscaler.load(fitted.folder).quality(read_pairs(fitted.settings["test"], 3))
    assert quality == {name: fitted.result[name] for name in ("psnr", "ssim")}
    assert quality["psnr"] > fitted.result["bicubic_psnr"] + 0.5
    assert [line["step"] for line in fitted.log] == [50, 100, 120]
    assert "<b>&photos" not in (fitted.folder / "report.html").read_text()


@pytest.mark.usefixtures("one_thread")
def test_killed_twice_it_ends_bit_for_bit_the_same(arguments, fitted, kill_and_resume, tmp_path):
    assert kill_and_resume(arguments, tmp_path, signal.SIGKILL, signal.SIGINT)["resumed_from"] > 0
    for name in ("model.safetensors", "log.jsonl"):
        assert (tmp_path / name).read_bytes() == (fitted.folder / name).read_bytes()


@pytest.mark.usefixtures("one_thread")
def test_a_full_disk_is_one_message_and_the_run_resumes(arguments, fitted, tmp_path):
    words = [*arguments, "--out", str(tmp_path)]
    assert "checkpoint.pt, which is left as it was" in fill_the_disk(words, room=50_000)
    assert main([*words, "--resume"]) == 0
    assert (tmp_path / "model.safetensors").read_bytes() == (fitted.folder / "model.safetensors").read_bytes()


def test_a_nan_loss_stops_it_and_keeps_the_last_good_checkpoint(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(type(RECIPES["fast"]), "schedule", lambda recipe, step: 1.0 if step < 4 else np.nan)
    assert main([*arguments, "--out", str(tmp_path), "--checkpoint-seconds", "0"]) == 1
    assert "NaN" in capsys.readouterr().err
    checkpoint = load_state(tmp_path / "checkpoint.pt", kind="checkpoint")
    assert checkpoint["at"] == 4
    assert checkpoint["state"]["trainer"]["weights"].isfinite().all()


def test_upscale_writes_the_models_output_and_overwrites_nothing(fitted, tmp_path, capsys):
    photo, profile = tmp_path / "photo.jpg", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(astronaut()[:30, :301]).save(photo, icc_profile=profile)
    command = ["upscale", str(photo), "--model", str(fitted.folder), "--device", "cpu"]
    assert main(command) == 0
    with Image.open(tmp_path / "photo-x3.png") as written:
        assert np.array_equal(written, Upscaler.load(fitted.folder).upscale(read_image(photo)))
        assert written.info["icc_profile"] == profile
    for out, complaint in [(photo, "exists"), (tmp_path / "big.txt", "must end in")]:
        assert main([*command, "--out", str(out)]) == 1
        assert complaint in capsys.readouterr().err


def test_export_to_both_formats(fitted, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    for name in ("model.safetensors", "model.onnx"):
        assert main(["export", "--model", str(fitted.folder), "--out", str(tmp_path / name)]) == 0
    grey = astronaut()[:21, :34, :1]
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [output] = session.run(None, {"luma": grey[None, None, ..., 0] / np.float32(255)})
    np.testing.assert_allclose(
        255 * output[0, 0], Upscaler.load(tmp_path).enlarge(grey.repeat(3, 2))[..., 0], atol=0.01
    )
    assert b"automl_gym/sr" not in (tmp_path / "model.onnx").read_bytes()
