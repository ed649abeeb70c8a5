from dataclasses import replace

import numpy as np
import pytest
import torch

from automl_gym.models.muon import orthogonalise
from automl_gym.sr import RECIPES, Architecture, Recipe, Trainer, TrainingEvaluator, choose_recipe, read_photos
from automl_gym.sr.crops import Crops
from automl_gym.sr.optimiser import FlatOptimiser, _pack, adam_correction
from automl_gym.sr.photos import WHITE, Pair, Photos
from automl_gym.sr.training import train_together

SMALL = Architecture.parse("conv-f16-k3-b2-skip inv-f16-k1-b1 group4-f32-k1-b1")
QUICK = Recipe(steps=70, batch_size=4, crop=12)


@pytest.fixture(scope="module")
def photos():
    return read_photos(max_pixels=1)


def weights_after(trainer):
    train_together([trainer])
    return trainer.state_dict()["weights"]


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_a_short_training_beats_bicubic(scale, device):
    evaluator = TrainingEvaluator(data=read_photos(scale=scale, max_pixels=1), recipe=QUICK, device=device)
    assert evaluator(SMALL) > evaluator.baseline + 0.35


def test_a_stack_of_28_plain_layers_learns(photos):
    evaluator = TrainingEvaluator(data=photos, recipe=replace(QUICK, steps=200), device="cpu")
    assert evaluator(Architecture.parse("group4-f16-k1-b4 " * 7)) > evaluator.baseline + 0.6


def test_training_resumes_exactly_and_follows_its_seed_alone(photos):
    crops, generator_state = Crops(photos, QUICK.crop), torch.get_rng_state()
    first, resumed = Trainer(SMALL, crops, QUICK), Trainer(SMALL, crops, QUICK)
    for _ in range(66):
        first.step()
    resumed.load_state_dict(first.state_dict())
    with torch.no_grad():
        assert torch.equal(weights_after(resumed), weights_after(first))
    assert not torch.equal(weights_after(Trainer(SMALL, crops, QUICK, seed=1)), weights_after(first))
    assert torch.equal(generator_state, torch.get_rng_state())


def test_a_diverged_training_gives_no_state_to_save(photos):
    trainer = Trainer(SMALL, Crops(photos, 12), replace(QUICK, steps=5, muon_rate=1e30))
    with pytest.raises(FloatingPointError, match="diverged"):
        weights_after(trainer)


@pytest.mark.parametrize("scale", [2, 3])
def test_crops_match_their_truth_in_all_eight_orientations(scale, device):
    lows = [np.arange(20, dtype=np.int16).reshape(4, 5), np.full((1, 2), 99, np.int16)]
    pairs = [Pair(low, low.repeat(scale, 0).repeat(scale, 1)) for low in lows]
    crops = Crops(Photos(scale, pairs, []), 4, device)
    low, high = crops.cut(torch.from_numpy(crops.draw(np.random.default_rng(0), (400,))).to(device))
    assert torch.equal(high, low.repeat_interleave(scale, 2).repeat_interleave(scale, 3))
    seen = {tuple(crop.flatten().tolist()) for crop in (low * WHITE).round()}
    windows = [turned for left in (0, 1) for turned in (lows[0][:, left : left + 4], lows[0][:, left : left + 4].T)]
    assert seen == {tuple(np.rot90(window, k).ravel()) for window in windows for k in range(4)} | {(99,) * 16}


def test_the_flat_adam_is_torchs():
    ours, theirs = SMALL.build(), SMALL.build()
    flat = FlatOptimiser(ours, muon=False, decay=0, device=torch.device("cpu"), dtype=torch.float32)
    adam, random = torch.optim.Adam(theirs.parameters(), 1e-2), torch.Generator().manual_seed(0)
    for step in range(4):
        for parameter in theirs.parameters():
            parameter.grad = torch.randn(parameter.shape, generator=random).sign() * (step + 1)
        flat.step([p.grad for p in theirs.parameters()], torch.tensor([1e-2 * adam_correction(step), 0]))
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_padding_into_one_batch_changes_no_update():
    matrices = [p for p in SMALL.build().parameters() if p.ndim == 4]
    gradient = torch.randn(sum(p.numel() for p in matrices) + 1, generator=torch.Generator().manual_seed(0))
    gradient[-1] = 0
    by_shape, padded = (
        torch.cat([orthogonalise(gradient[bucket]).flatten() for bucket in buckets])[unpack]
        for buckets, unpack in (_pack(matrices, one_bucket) for one_bucket in (False, True))
    )
    torch.testing.assert_close(by_shape, padded, atol=1e-4, rtol=0)
    singular_values = torch.linalg.svdvals(by_shape[: 32 * 9].view(32, 9))
    assert ((singular_values > 0.6) & (singular_values < 1.3)).all()


def test_the_papers_recipes():
    search, full = RECIPES["paper"], RECIPES["paper-full"]
    assert (search.steps, search.batch_size, 2 * search.crop, search.rates(10**6)) == (10_000, 16, 80, (1e-4, 0))
    assert [search.schedule(step) for step in (0, 4_999, 5_000)] == [1, 1, 0.5]
    assert (full.steps, 2 * full.crop, full.schedule(160_000)) == (240_000, 128, 0.25)
    assert (full.rates(25_001)[0], full.rates(663_993)[0]) == (1e-4, 1e-3)
    for bad in ({"recipe": "slow"}, {"steps": 0}, {"crop": 10_000}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            choose_recipe(**bad)


def test_a_step_reads_nothing_back_from_its_device(photos):
    trainer = Trainer(SMALL, Crops(photos, 12, "meta"), QUICK)  # reading a meta tensor raises
    trainer.step()
    assert trainer.steps == 1


@pytest.mark.cuda
@pytest.mark.parametrize("recipe", [QUICK, choose_recipe("paper", steps=70)])
def test_overlapping_graphs_train_like_eager_steps_and_never_wait(photos, recipe):
    crops = Crops(photos, recipe.crop, "cuda")
    trainers = [Trainer(SMALL, crops, recipe, cuda_graph=graph) for graph in (False, True, True)]
    torch.cuda.set_sync_debug_mode("error")
    try:
        train_together(trainers)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    eager, *replayed = (trainer.take_loss() for trainer in trainers)
    assert replayed == pytest.approx([eager, eager], rel=0.02)
