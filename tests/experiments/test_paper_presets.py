import numpy as np
import pytest
from PIL import Image
from torchvision import transforms

from automl_gym import PatchAugEnv
from automl_gym.envs.patch_aug import EnvSettings
from automl_gym.experiments.presets import TRAINING_PRESETS
from tests.patch_envs import tiny_model


@pytest.mark.parametrize("preset", ["fine-grained-resnet101-224", "imagenet-resnet50"])
def test_photos_are_scored_and_predicted_as_the_authors_prepare_them(preset):
    noise = np.random.default_rng(0).integers(256, size=(6, 6, 9, 3), dtype=np.uint8)
    photos = np.stack([Image.fromarray(each).resize((192, 128), Image.Resampling.BICUBIC) for each in noise])
    options = {name: value for name, value in TRAINING_PRESETS[preset].items() if hasattr(EnvSettings, name)}
    labels = np.arange(3)
    env = PatchAugEnv((photos[:3], labels), (photos[3:], labels), model=tiny_model(), **options | {"image_size": 56})

    theirs = transforms.Compose([transforms.Resize(64), transforms.CenterCrop(56)])(Image.fromarray(photos[3]))
    scored = env.batched.data.test.take([0])[0].permute(1, 2, 0).numpy()
    assert np.abs(scored.astype(int) - theirs).mean() < 1
    assert np.array_equal(env.batched.classifier.preparation.prepare(photos[3]), scored)
