import json

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from torch import nn

from automl_gym.data import Preparation, load_data
from automl_gym.envs.patch_aug import Classifier
from automl_gym.envs.patch_aug.classifier_onnx import to_onnx
from automl_gym.envs.patch_aug.networks import build_classifier, build_feature_network
from automl_gym.runs import save_tensors
from tests.patch_envs import tiny_data, tiny_model


def image_set(height=8, width=12, channels=3):
    return load_data(tiny_data(6, height, width, channels), tiny_data(3, height, width, channels, seed=1)).train


@pytest.fixture
def images():
    return image_set().take(range(6))


@pytest.fixture
def classifier():
    return build_classifier("small", image_set(), precision="bfloat16").eval()


@pytest.fixture
def no_download(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained=False, **options: create(name, **options))


def test_a_loaded_classifier_gives_the_logits_that_were_scored(classifier, images, tmp_path):
    classifier.save(tmp_path / "classifier.safetensors")
    assert torch.equal(Classifier.load(tmp_path)(images), classifier(images))
    assert not torch.equal(classifier(images, in_training=True), classifier(images))  # only that is bfloat16


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_floats_run_from_0_to_1(classifier, images, dtype):
    torch.testing.assert_close(classifier(images.to(dtype) / 255), classifier(images))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda images: images.float(), "from 0 to 1"),
        (lambda images: images / 128 - 1, "standardises them itself"),
        (lambda images: images.long(), "uint8"),
        (lambda images: images[0], r"\[B, C, H, W\]"),
        (lambda images: images.permute(0, 2, 3, 1), "1 or 3 channels"),
    ],
)
def test_input_that_could_be_misread_is_refused(classifier, images, change, message):
    with pytest.raises(ValueError, match=message):
        classifier(change(images))


@pytest.mark.parametrize("resize", ["squash", "pad", "crop"])
def test_other_sizes_are_prepared_as_in_training(resize):
    pixels, _ = pictures = tiny_data(6, 30, 20)
    train = load_data(pictures, tiny_data(seed=1), image_size=(8, 12), resize=resize).train
    classifier = build_classifier("small", train).eval()
    expected = classifier(train.take(range(6)))
    torch.testing.assert_close(classifier(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255), expected)
    predictions = classifier.predict([pixels[:5], Image.fromarray(pixels[5])])
    assert [each.label for each in predictions] == [train.classes[index] for index in expected.argmax(1)]
    assert [each.confidence for each in predictions] == pytest.approx(expected.softmax(1).amax(1).tolist(), abs=1e-5)


def test_predicting_leaves_a_training_network_as_it_was(classifier):
    before = {name: tensor.clone() for name, tensor in classifier.train().state_dict().items()}
    classifier.predict(tiny_data()[0])
    torch.testing.assert_close(classifier.state_dict(), before)
    assert classifier.network.training


def test_a_step_inside_a_callers_autocast_is_seen_by_the_next_pass(classifier, images):
    with torch.autocast("cpu", torch.bfloat16):
        before = classifier(images, in_training=True)
        before.sum().backward()
        torch.optim.SGD(classifier.parameters(), 0.1).step()
        after = classifier(images, in_training=True)
    assert torch.equal(after, classifier(images, in_training=True))
    assert not torch.equal(after, before)


def test_a_version_1_file_is_cropped_to_its_height_and_takes_its_own_width(classifier, images, tmp_path):
    stored = {name: classifier.describe()[name] for name in ("mean", "std", "classes", "channels_last")}
    stored["recipe"] = {"name": "small", "classes": 3, "channels": 3, "image_size": 8}
    save_tensors(tmp_path / "classifier.safetensors", classifier.network.state_dict(), stored, kind="classifier")
    loaded = Classifier.load(tmp_path)
    assert loaded.preparation == Preparation((3, 8, 8), "crop")
    assert torch.equal(loaded(images), classifier(images))
    save_tensors(tmp_path / "grad-cam.safetensors", {"images": images}, kind="grad-cam")
    assert Classifier.load(tmp_path).preparation == Preparation((3, 8, 12), "crop")


@pytest.mark.parametrize(("channels", "name"), [(3, "test_vit"), (1, "test_vit"), (3, "resnet10t")])
def test_pretrained_weights_get_the_statistics_that_they_ask_for(no_download, channels, name):
    config = timm.models.get_pretrained_cfg(name)
    classifier = build_classifier(name, image_set(16, 16, channels), pretrained=True)
    assert (classifier.mean, classifier.std) == (list(config.mean[:channels]), list(config.std[:channels]))
    assert build_feature_network(name, classifier, (16, 16)).std == list(config.std)


@pytest.mark.parametrize(("size", "scaled"), [((32, 48), None), ((20, 40), (32, 48)), ((4, 4), (16, 16))])
def test_a_vit_sees_every_pixel_at_any_size(size, scaled, tmp_path):
    train = image_set(*size)
    build_classifier("test_vit", train).save(tmp_path / "vit")
    classifier, images = Classifier.load(tmp_path / "vit"), train.take([0]).div(255).requires_grad_()
    classifier(images)[0, 0].backward()
    assert classifier.input_size == scaled
    assert images.grad.abs().sum(1).all()


@pytest.mark.parametrize("name", ["test_vit", "test_convnext"])
def test_a_feature_network_takes_any_crop(no_download, classifier, name):
    network = build_feature_network(name, classifier, (20, 40)).eval()
    shapes = {network(torch.zeros(2, 3, *size), in_training=True).shape for size in [(20, 40), (7, 13), (1, 1)]}
    assert shapes == {(2, network.network.num_features)}


def test_the_graph_of_a_grey_classifier_takes_colour_and_names_its_classes():
    network = nn.Sequential(tiny_model(1), nn.Linear(3, 5))  # with outputs to spare
    classifier = build_classifier(network, image_set(channels=1)).eval()
    session = onnxruntime.InferenceSession(to_onnx(classifier))
    pixels = tiny_data(5, 8, 12)[0].transpose(0, 3, 1, 2)
    (logits,) = session.run(["logits"], {"pictures": pixels.astype(np.float32) / 255})
    np.testing.assert_allclose(logits, classifier(torch.from_numpy(pixels)).detach()[:, :3], atol=1e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == classifier.classes
