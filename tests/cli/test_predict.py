import csv
import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from automl_gym.cli import main
from automl_gym.data import load_data
from automl_gym.envs.patch_aug import Classifier
from automl_gym.envs.patch_aug.networks import build_classifier
from tests.patch_envs import tiny_data, tiny_model

NAMES = ("=1+1.png", "a,b.jpg", "été.png")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Class folders of mixed sizes, and in `run` a classifier for them."""
    monkeypatch.chdir(tmp_path)
    for number, label in enumerate(["@cat", "dog", "fox"]):
        Path("photos", label).mkdir(parents=True)
        for name, pixels in zip(NAMES, tiny_data(3, 40 + 9 * number, 70, seed=number)[0], strict=True):
            Image.fromarray(pixels // (number + 1)).save(Path("photos", label, name))
    train = load_data("photos", (tiny_data(3)[0], ["@cat", "dog", "fox"]), image_size=(12, 16)).train
    build_classifier("small", train).save("run/classifier.safetensors")
    return train


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_files_get_the_labels_that_training_would_give_them(photos):
    assert main(["predict", "photos", "--model", "run", "--out", "labels.csv"]) == 0
    rows = rows_of(Path("labels.csv").read_text(encoding="utf-8"))
    expected = Classifier.load("run")(photos.take(range(9))).softmax(1).max(1)
    assert [row["file"] for row in rows] == sorted(map(str, Path("photos").glob("*/*")))
    assert [row["label"].lstrip("'") for row in rows] == [photos.classes[index] for index in expected.indices]
    assert [float(row["confidence"]) for row in rows] == pytest.approx(expected.values.tolist(), abs=2e-6)


def test_a_name_that_looks_like_a_formula_stays_text_and_a_path(photos, monkeypatch, capsys):
    monkeypatch.chdir("photos/dog")
    assert main(["predict", NAMES[0], "--model", "../../run"]) == 0
    assert rows_of(capsys.readouterr().out)[0]["file"] == "./=1+1.png"


def test_a_broken_file_is_named_and_the_rest_are_labelled(photos, capsys):
    Path("photos/dog/broken.png").write_text("no picture")
    assert main(["predict", "photos/dog", "--model", "run", "--out", "labels.csv"]) == 1
    assert "broken.png" in capsys.readouterr().err
    rows = rows_of(Path("labels.csv").read_text(encoding="utf-8"))
    assert [bool(row["label"]) for row in rows] == [True, True, False, True]
    with pytest.raises(ValueError, match=r"broken\.png"):
        Classifier.load("run").predict("photos")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("predict nothing --model run", "no file or folder nothing"),
        ("predict run --model run", "no pictures in run"),
        ("predict photos --model photos", "holds no run"),
        ("predict photos --model run --out missing/../mine.csv", "exists"),
        ("predict photos --model run --out photos/dog/été.png --overwrite", "must end in .csv"),
        ("predict photos --model run --network a:b", "is a small"),
        ("export --model run --out a.onnx --scale 4", "is a classifier"),
    ],
)
def test_mistakes_are_named_and_nothing_is_lost(photos, capsys, words, message):
    Path("mine.csv").write_text("mine")
    assert main(words.split()) == 1
    assert message in capsys.readouterr().err
    assert Path("mine.csv").read_text() == "mine"


def test_a_network_of_ones_own_is_built_from_its_name(photos, capsys):
    classifier = build_classifier(tiny_model(), photos)
    classifier.save("own.safetensors")
    words = ["predict", "photos", "--model", "own.safetensors"]
    assert main(words) == 1
    assert "--network" in capsys.readouterr().err
    assert main([*words, "--network", "tests.patch_envs:tiny_model"]) == 0
    confidences = [float(row["confidence"]) for row in rows_of(capsys.readouterr().out)]
    assert confidences == pytest.approx([each.confidence for each in classifier.predict("photos")], abs=1e-6)


def test_the_exported_graph_agrees_with_the_classifier(photos):
    assert main(["export", "--model", "run", "--out", "classifier.onnx"]) == 0
    session, images = onnxruntime.InferenceSession("classifier.onnx"), photos.take(range(9))
    (logits,) = session.run(None, {"pictures": (images / 255).numpy()})
    np.testing.assert_allclose(logits, Classifier.load("run")(images).detach(), atol=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(photos.classes)


def test_a_shipped_upscaler_is_exported_by_name(tmp_path):
    assert main(["export", "--model", "fast", "--scale", "3", "--rgb", "--out", str(tmp_path / "fast.onnx")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "fast.onnx")
    assert session.run(None, {"rgb": np.zeros((1, 3, 5, 7), np.float32)})[0].shape == (1, 3, 15, 21)
