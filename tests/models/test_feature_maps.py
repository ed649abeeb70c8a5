import pytest
import timm
import torch
import torchvision
from torch import nn

from automl_gym.models import FeatureMap, find_feature_map


def vit(**options):
    return timm.create_model("test_vit", img_size=(32, 48), patch_size=8, depth=2, num_classes=3, **options)


def swin(size):
    sizes = {"embed_dim": 12, "depths": (1, 2, 1), "num_heads": (3, 3, 3), "img_size": size}
    return timm.create_model("swin_tiny_patch4_window7_224", num_classes=3, **sizes)


def read_map(network, size, grid, layer=None):
    """The map that is found, and its values."""
    images, outputs = torch.randn(2, 3, *size), []
    found = find_feature_map(network.eval(), images, grid, layer)
    with found.hooked(network, outputs.append):
        network(images)
    (output,) = outputs
    return found, output


@pytest.mark.parametrize("options", [{}, {"reg_tokens": 4}, {"qk_norm": True}])
def test_a_vit_gives_the_last_patch_tokens_that_its_class_token_reads(options):
    found, tokens = read_map(vit(**options), (32, 48), (2, 2))
    assert found.layer == "blocks.1.norm1"
    assert found.read(tokens).shape == (2, 64, 4, 6)
    assert torch.equal(found.read(tokens)[:, :, 1, 2], tokens[:, -24 + 6 + 2])


def test_a_vit_that_pools_its_tokens_gives_its_very_last():
    found, _ = read_map(vit(class_token=False, global_pool="avg", fc_norm=False), (32, 48), (2, 2))
    assert found.layer == "norm"


def test_a_vit_has_no_map_finer_than_its_tokens():
    assert find_feature_map(vit(), torch.zeros(2, 3, 32, 48), (8, 8)) is None


# At 64 pixels the last stage's attention matrices have the size of the first stage's map.
@pytest.mark.parametrize(
    ("size", "grid", "layer", "shape"),
    [
        ((64, 64), (2, 2), "norm", (48, 4, 4)),
        ((64, 64), (16, 16), "layers.0", (12, 16, 16)),
        ((32, 48), (3, 3), "layers.1", (24, 4, 6)),
    ],
)
def test_a_swin_gives_a_stage_and_never_an_attention_matrix(size, grid, layer, shape):
    found, output = read_map(swin(size), size, grid)
    assert (found.layer, found.read(output).shape[1:]) == (layer, shape)
    assert torch.equal(found.read(output)[:, :, 1, 2], output[:, 1, 2])


@pytest.mark.parametrize(
    ("build", "layer", "shape"),
    [
        (lambda: torchvision.models.VisionTransformer(32, 8, 1, 2, 16, 32), "encoder_layer_0.ln_1", (16, 4, 4)),
        (lambda: torchvision.models.SwinTransformer([4, 4], 8, [1, 1, 1], [1, 2, 4], [4, 4]), "features.3", (16, 4, 4)),
        (lambda: timm.create_model("test_convnext"), "stages.2.downsample.0", (32, 4, 4)),
        (lambda: timm.create_model("resnet10t"), "layer2", (128, 4, 4)),
    ],
)
def test_other_families_are_read(build, layer, shape):
    found, output = read_map(build(), (32, 32), (4, 4))
    assert found.layer.endswith(layer)
    assert found.read(output).shape[1:] == shape


def test_a_layer_that_is_called_twice_gives_the_call_that_is_fine_enough():
    pool = nn.AvgPool2d(2)
    network = nn.Sequential(pool, pool, nn.Flatten())
    assert read_map(network, (8, 8), (4, 4))[0] == FeatureMap("0", 0)
    found, output = read_map(network, (8, 8), (2, 2))
    assert (found, output.shape) == (FeatureMap("0", 1), (2, 3, 2, 2))


def test_a_named_layer_must_give_a_map():
    assert read_map(vit(), (32, 48), (2, 2), "norm")[0].layout == "tokens"
    with pytest.raises(ValueError, match="gives no feature map"):
        read_map(swin(64), (64, 64), (2, 2), "layers.2.blocks.0.attn.softmax")
    with pytest.raises(ValueError, match="named_modules"):
        read_map(vit(), (32, 48), (2, 2), "nothing")
