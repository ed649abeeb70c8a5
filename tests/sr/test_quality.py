import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import chelsea

from automl_gym.sr import Architecture, Upscaler, downscale, psnr, read_pairs, ssim
from automl_gym.sr.resize import pillow_bicubic


def test_psnr_is_of_rounded_y_without_the_border():
    truth = np.zeros((20, 20, 3), np.uint8)
    output = truth + 100  # Y is 16 against 102
    output[:2] = 255
    assert psnr(output, truth, scale=2) == pytest.approx(20 * np.log10(255 / 86))
    assert (psnr(truth, truth), ssim(truth, truth)) == (100, 1)


@pytest.mark.parametrize("measure", [psnr, ssim])
def test_other_images_are_refused(measure):
    image = np.zeros((20, 20, 3), np.uint8)
    for first, second, complaint in [
        (image, image[1:], "differ in shape"),
        (image / 255, image / 255, "uint8"),
        (image[:4], image[:4], "pixels a side"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            measure(first, second)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_downscale_agrees_with_pillow_away_from_the_edges(scale):
    photo = chelsea()[:101, :131]
    small = downscale(photo, scale)
    height, width = 101 // scale, 131 // scale
    expected = Image.fromarray(photo[: height * scale, : width * scale]).resize((width, height), Image.BICUBIC)
    assert np.abs(small.astype(int) - expected)[2:-2, 2:-2].max() <= 1
    assert (downscale(np.full((9, 9), 77, np.uint8), scale) == 77).all()


def test_the_benchmarks_own_figures(real_data):
    pairs = read_pairs(real_data("sr") / "Set5")
    assert all(np.array_equal(downscale(high, 2), low) for low, high in pairs)
    scores = np.mean([[measure(pillow_bicubic(low, 2), high) for measure in (psnr, ssim)] for low, high in pairs], 0)
    assert (round(scores[0], 2), round(scores[1], 4)) == (33.64, 0.9292)


@pytest.mark.parametrize(("name", "truncated", "rounded"), [("Set5", 37.06, 37.12), ("Set14", 32.75, 32.77)])
def test_the_authors_weights_give_their_published_scores(real_data, name, truncated, rounded):
    with np.load(real_data("sr") / "moremnas_c.npz") as arrays:
        weights = {key: torch.from_numpy(arrays[key]) for key in arrays if key.endswith((".weight", ".bias"))}
    from_tensorflow = torch.arange(32).view(4, 8).T.flatten()  # its depth-to-space orders the channels differently
    for key in ("head.weight", "head.bias", "tail.weight", "tail.bias"):
        weights[key] = weights[key][from_tensorflow]
    weights["cells.0.proj.weight"] = weights["cells.0.proj.weight"][:, from_tensorflow]
    upscaler = Upscaler.from_weights(Architecture.parse("MoreMNAS-C"), 2, False, weights)
    pairs = read_pairs(real_data("sr") / name)
    scores = [psnr(upscaler.enlarge(low).clamp(0, 255).byte().numpy(), high) for low, high in pairs]
    assert np.mean(scores) == pytest.approx(truncated, abs=0.01)
    assert upscaler.quality(pairs)["psnr"] == pytest.approx(rounded, abs=0.01)
