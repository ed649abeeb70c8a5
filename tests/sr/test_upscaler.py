import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage.data import astronaut

from automl_gym.runs import load_tensors, save_tensors
from automl_gym.sr import Architecture, Degradation, Upscaler, downscale, psnr
from automl_gym.sr.resize import pillow_bicubic
from automl_gym.sr.shipped import NAMES

PHOTO = astronaut()[100:141, 200:253]
DEEP = Architecture.parse("inv-f16-k3-b1-skip group2-f16-k3-b2")
VERSION_1 = Path(__file__).parent / "version_1"


def untrained(scale, residual, device="cpu"):
    network = DEEP.build(scale=scale, residual=residual)
    torch.nn.init.normal_(network.out.weight, std=0.05, generator=torch.Generator().manual_seed(0))
    return Upscaler(network.to(device))


@pytest.mark.parametrize(("scale", "residual"), [(2, False), (3, True), (4, True)])
def test_tiles_leave_no_seam(scale, residual, device):
    upscaler = untrained(scale, residual, device)
    difference = upscaler.upscale(PHOTO, tile=16).astype(int) - upscaler.upscale(PHOTO, tile=1000)
    assert np.abs(difference).max() <= 1
    assert (difference != 0).mean() < (1e-3 if device == "cpu" else 0.05)
    assert upscaler.upscale(PHOTO[:1, :1]).shape == (scale, scale, 3)


@pytest.mark.parametrize(("scale", "residual"), [(2, False), (3, True)])
def test_a_model_loads_in_the_form_it_was_saved_in(tmp_path, scale, residual):
    upscaler = untrained(scale, residual)
    upscaler.save(tmp_path / "model.safetensors")
    assert np.array_equal(Upscaler.load(tmp_path).upscale(PHOTO), upscaler.upscale(PHOTO))


def test_files_of_version_1_load_and_newer_or_damaged_ones_are_refused(tmp_path):
    assert str(Upscaler.load(VERSION_1).architecture) == "group4-f16-k1-b1"
    weights, form = load_tensors(VERSION_1 / "model.safetensors", kind="upscaler")
    for version, change, complaint in [(2, {}, "newer"), (1, {"scale": 3}, "do not fit"), (1, {"scale": 9}, "damaged")]:
        save_tensors(tmp_path / "model.safetensors", weights, form | change, kind="upscaler", version=version)
        with pytest.raises(ValueError, match=complaint):
            Upscaler.load(tmp_path)


def test_the_shipped_model_is_good():
    upscaler, truth = Upscaler.load(), astronaut()
    low = downscale(truth, 2)
    assert psnr(upscaler.upscale(low), truth) > psnr(pillow_bicubic(low, 2), truth) + 3


def test_a_loaded_plain_stack_gives_torchs_result_also_after_a_change_or_a_copy(tmp_path):
    pytest.importorskip("onnxruntime")
    Upscaler(Architecture.parse("plain-f16-k3-b1-relu").build(scale=2)).save(tmp_path / "model.safetensors")
    loaded = Upscaler.load(tmp_path)
    before = loaded.upscale(PHOTO)
    torch.nn.init.normal_(loaded.network.tail.weight, std=0.05, generator=torch.Generator().manual_seed(0))
    expected = Upscaler(loaded.network).upscale(PHOTO).astype(int)
    assert np.abs(before - expected).max() > 1
    for upscaler in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert np.abs(upscaler.upscale(PHOTO, tile=16) - expected).max() <= 1


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize(("quality", "gain"), [((), 1.5), ((75,), 0.5)])
def test_every_shipped_model_beats_bicubic_on_what_it_is_for(scale, quality, gain):
    truth = astronaut()[:300, 60:360]
    low = Degradation(jpeg_quality=quality)(downscale(truth, scale))
    fast, best = (
        psnr(Upscaler.load(name, scale=scale, compressed=bool(quality)).upscale(low), truth) for name in NAMES
    )
    assert best > fast > psnr(pillow_bicubic(low, scale), truth) + gain
