from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.data import astronaut

from automl_gym.sr import (
    PLAIN_CELLS,
    RECIPES,
    Architecture,
    Degradation,
    LatencyModel,
    Space,
    Trainer,
    TrainingEvaluator,
    Upscaler,
    downscale,
    psnr,
    read_photos,
)
from automl_gym.sr.cells import CELLS
from automl_gym.sr.convolutions import luma_of
from automl_gym.sr.crops import Crops
from automl_gym.sr.export import open_session, to_onnx
from automl_gym.sr.photos import Pair, Photos
from automl_gym.sr.resize import pillow_bicubic
from automl_gym.sr.training import train_together

MIXED = Architecture.parse("plain-f16-k2-b1-leaky-wide plain-f32-k1-b1-relu plain-f8-k3-b2-relu")
QUICK = replace(RECIPES["detail"], steps=80, batch_size=4, crop=12)


@pytest.fixture(scope="module")
def photos():
    return read_photos(max_pixels=1)


@pytest.fixture(scope="module")
def evaluator(photos):
    return TrainingEvaluator(data=photos, recipe=QUICK, device="cpu")


@pytest.fixture(scope="module")
def trained(evaluator):
    return evaluator.evaluate([MIXED])[0]


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def test_spelling_and_counts():
    assert Architecture.parse(str(MIXED)) == MIXED
    weights = 16 * 9 + 2 * 16 * 16 * 4 + 16 * 32 + (32 + 8) * 8 * 9 + 8 * 9
    assert MIXED.cost(3) == (weights * 1280 * 720 // 9, sum(p.numel() for p in MIXED.build(scale=3).parameters()))
    for text, complaint in [("plain-f16-k3-b1", "ACTIVATION"), ("plain-f16-k3-b1-relu conv-f16-k3-b1", "mixed")]:
        with pytest.raises(ValueError, match=complaint):
            Architecture.parse(text)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_untrained_it_interpolates_colour_as_well_as_bicubic(scale):
    truth = astronaut()[:240, 120:360]
    low = downscale(truth, scale)
    with torch.no_grad():
        ours = MIXED.build(scale=scale).rgb(torch.tensor(low).permute(2, 0, 1)[None].float())[0].permute(1, 2, 0)
    assert np.square(ours.numpy() - truth).mean() < np.square(pillow_bicubic(low, scale) - truth.astype(float)).mean()


def test_a_network_that_sees_colour_starts_where_one_that_sees_luma_ended(photos, trained, tmp_path):
    crops, plain_crops = Crops(read_photos(max_pixels=1, colour=True), QUICK.crop), Crops(photos, QUICK.crop)
    places = torch.from_numpy(crops.draw(np.random.default_rng(0), (32,)))
    (low, high), (luma, truth) = crops.cut(places), plain_crops.cut(places)
    assert torch.allclose(low[:, :1], luma, atol=1e-4) and torch.equal(high, truth)

    pictures, trainer = noise(1, 3, 9, 9), Trainer(MIXED, crops, QUICK, start=trained.upscaler.network)
    assert torch.allclose(trainer.upscaler().network.rgb(pictures), trained.upscaler.network.rgb(pictures), atol=1e-4)
    train_together([trainer])
    trainer.upscaler().save(tmp_path / "model.safetensors")
    network = Upscaler.load(tmp_path / "model.safetensors").network
    planes = torch.einsum("pc,bchw->bphw", network.planes, pictures)
    assert torch.allclose(luma_of(network.rgb(pictures)), network(planes), atol=1e-4)
    assert not torch.allclose(network(planes[:, :1]), network(planes), atol=1e-4)
    assert to_onnx(network, rgb=True) != to_onnx(network)  # each is checked against torch
    with pytest.raises(ValueError, match="luma alone"):
        Trainer(Architecture.parse("conv-f16-k3-b1"), crops, QUICK)


def test_reach_is_exactly_what_a_pixel_affects(trained):
    luma, network = noise(1, 1, 15, 15).requires_grad_(), trained.upscaler.network
    network(luma)[0, 0, 14:16, 14:16].sum().backward()
    rows = luma.grad[0, 0].any(dim=1).nonzero()
    assert (rows.min(), rows.max()) == (7 - network.reach, 7 + network.reach)


def test_it_learns_and_a_paused_training_ends_where_an_unbroken_one_does(evaluator, trained):
    [early] = evaluator.evaluate([MIXED], 0.375)
    assert (early.state["steps"], early.upscaler) == (30, None)
    assert evaluator.evaluate([MIXED], 1.0, [early.state])[0].psnr == trained.psnr > evaluator.baseline + 0.6
    assert early.psnr < trained.psnr


def test_the_training_form_collapses_into_the_same_function(photos, trained):
    trainer = Trainer(MIXED, Crops(photos, 12), replace(QUICK, bfloat16=False), seed=5, start=trained.upscaler.network)
    luma, expected = noise(1, 1, 9, 7), trained.upscaler.network
    assert sum(p.numel() for p in trainer._network.parameters()) > MIXED.parameters
    torch.testing.assert_close(trainer._network(luma), expected(luma), atol=1e-4, rtol=0)
    torch.testing.assert_close(trainer.upscaler().network.state_dict(), expected.state_dict())


def test_a_network_starts_one_of_another_scale_ahead_of_nothing(trained):
    truth, crops = (
        astronaut()[:240, 120:360],
        Crops(Photos(3, [Pair(*[np.zeros((1, 1), np.int16).repeat(s, 0).repeat(s, 1) for s in (1, 3)])], []), 4),
    )
    started, fresh = (
        Trainer(MIXED, crops, QUICK, start=start).upscaler() for start in (trained.upscaler.network, None)
    )
    assert psnr(started.upscale(downscale(truth, 3)), truth) > psnr(fresh.upscale(downscale(truth, 3)), truth) + 0.2


def test_detailed_crops_are_drawn_more_often_and_flat_ones_still_are():
    lows = [np.zeros((8, 8), np.int16), np.random.default_rng(0).integers(2000, size=(8, 8), dtype=np.int16)]
    crops = Crops(Photos(2, [Pair(low, low.repeat(2, 0).repeat(2, 1)) for low in lows], []), 4)
    low, _ = crops.cut(torch.from_numpy(crops.draw_detailed(np.random.default_rng(0), (400,))))
    assert 0.7 < low.any(dim=(1, 2, 3)).float().mean() < 0.95


@pytest.mark.parametrize(("scale", "residual"), [(2, True), (3, False), (4, True)])
@pytest.mark.parametrize("cells", [str(MIXED), "inv-f16-k3-b1-skip group2-f32-k3-b2-skip"])
def test_the_graphs_compute_what_torch_does(cells, scale, residual):
    pytest.importorskip("onnxruntime")
    network = Architecture.parse(cells).build(scale=scale, residual=residual)
    for last in list(network.parameters())[-2:]:
        last.data += 0.1 * noise(*last.shape)
    pictures = noise(2, 3, 1, 6)
    [output] = open_session(network, threads=1).run(None, {"rgb": pictures.numpy()})
    np.testing.assert_allclose(output, network.rgb(pictures).detach(), atol=1e-4)
    assert b"luma" in to_onnx(network)


@settings(max_examples=15)
@given(st.sampled_from([PLAIN_CELLS, CELLS]), st.integers(0, 99), st.floats(0.1, 1), st.floats(0.1, 1))
def test_masks_follow_latency_and_a_second_limit_exactly(cells, seed, time_share, size_share):
    choices = [cells[i] for i in np.random.default_rng(seed).choice(len(cells) // 2, 3, replace=False) * 2]
    rows = {genome: Architecture(tuple(choices[i] for i in genome)) for genome in product(range(3), repeat=3)}
    times, sizes = np.array([(LatencyModel.load()(row), row.parameters) for row in rows.values()]).T
    limits = {"max_latency": np.quantile(times, time_share) + 1e-5, "max_parameters": np.quantile(sizes, size_share)}
    unlimited = Space(cells=3, choices=choices, max_latency=1e3)
    assert [unlimited.latency(genome) for genome in rows] == pytest.approx(times, abs=3e-6)
    fitting = [
        genome
        for genome, size in zip(rows, sizes, strict=True)
        if unlimited.latency(genome) <= limits["max_latency"] and size <= limits["max_parameters"]
    ]
    if fitting:
        assert list(Space(cells=3, choices=choices, **limits).genomes()) == fitting
    else:
        with pytest.raises(ValueError, match="seconds"):
            Space(cells=3, choices=choices, **limits)


def test_calibration_recovers_a_machine_and_survives_a_file(tmp_path, monkeypatch):
    slower = LatencyModel({kind: 3 * rate for kind, rate in LatencyModel.load().microseconds.items()})
    monkeypatch.setattr("automl_gym.sr.latency.measure_latency", slower)
    space, random = Space(choices=PLAIN_CELLS), np.random.default_rng(0)
    *timed, unseen = (space.decode(space.sample(random)) for _ in range(30))
    LatencyModel.calibrate([(architecture, 2) for architecture in timed]).save(tmp_path / "mine.json")
    assert LatencyModel.load(tmp_path / "mine.json")(unseen) == pytest.approx(slower(unseen), rel=0.01)


def test_degradation_repeats_and_grows_with_its_settings():
    picture = astronaut()[:64, :64]
    mild, harsh, noisy = Degradation(jpeg_quality=(90,)), Degradation(jpeg_quality=(20, 30)), Degradation(noise=9)
    assert np.array_equal(noisy(picture), noisy(picture))
    assert psnr(harsh(picture), picture) < psnr(mild(picture), picture) < 60 > psnr(noisy(picture), picture)
    for bad in ({"jpeg_quality": (0,)}, {"jpeg_quality": (1, 2, 3)}, {"noise": float("nan")}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            Degradation(**bad)
