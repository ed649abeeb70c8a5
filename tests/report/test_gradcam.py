import torch
from torch import nn

from automl_gym.envs.patch_aug import Classifier
from automl_gym.report.gradcam import GradCam, choices_by_importance


def test_the_map_lies_on_the_evidence_for_the_class_and_sorts_the_choices(device):
    """Class k's logit is the mean of channel k."""
    head = nn.Linear(3, 3, bias=False)
    nn.init.eye_(head.weight)
    network = nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
    classifier = Classifier(network, mean=[0] * 3, std=[1] * 3).to(device)
    images = torch.zeros(1, 3, 2, 2, dtype=torch.uint8, device=device)
    images[0, 0], images[0, 1] = torch.tensor([[200, 0], [50, 100]]), 255

    maps, _ = GradCam(classifier, images)(images, torch.tensor([0], device=device))
    torch.testing.assert_close(maps.cpu(), torch.tensor([[[1, 0], [0.25, 0.5]]]))
    assert head.weight.grad is None
    counts = choices_by_importance(maps, torch.tensor([[2, 0, -1, 1]], device=device), (2, 2), ops=3)
    assert counts.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1]]
