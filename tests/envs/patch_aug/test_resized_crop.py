import numpy as np
import torch
from scipy.stats import ks_2samp
from torchvision.transforms import RandomResizedCrop

from automl_gym.envs.patch_aug.resized_crop import AREAS, ASPECTS, draw_sides, random_resized_crop
from automl_gym.runs import seeded


def test_boxes_are_drawn_as_torchvision_draws_them():
    with seeded(0):
        theirs = np.array([RandomResizedCrop.get_params(torch.empty(1, 999, 999), AREAS, ASPECTS) for _ in range(1000)])
    ours = draw_sides(1000, np.random.default_rng(0))
    for summary in (lambda sides: sides.prod(1), lambda sides: sides[:, 0] / sides[:, 1]):
        assert ks_2samp(summary(ours), summary(theirs[:, [3, 2]] / 999)).pvalue > 0.01


def test_each_image_gets_a_box_of_its_own_that_lies_inside_it(device):
    rows, columns = torch.meshgrid(torch.arange(100), torch.arange(200), indexing="ij")
    images = torch.stack([columns, rows]).to(device, torch.uint8).expand(32, -1, -1, -1)  # a pixel says where it was
    crops = random_resized_crop(images, np.random.default_rng(1))
    assert torch.equal(crops, random_resized_crop(images, np.random.default_rng(1)))
    spans = (crops[:, :, -1, -1] - crops[:, :, 0, 0]).cpu().numpy()
    np.testing.assert_allclose(spans, draw_sides(32, np.random.default_rng(1)) * (200, 100), atol=2.5)
    assert len(crops[:, 0, 0, 0].unique()) > 16
