"""Named sets of options, as the keywords of `augment` and `compare`. The caller's own options override them."""

from typing import Any

Options = dict[str, Any]

# The authors' code trains every network so, whatever our defaults are.
CLASSIC: Options = {
    "optimizer": "sgd",
    "policy_optimizer": "sgd",
    "label_smoothing": 0.0,
    "warmup": 0.0,
    "flip": True,
    "balance": False,
}
# Train on a random resized crop. Score on the middle of a picture whose short side is scaled to side / 0.875.
PHOTOS: Options = {"resize": "crop", "crop": "resized", "test_crop": 0.875, "grid": 4, "policy_rate": 1e-3}


def cifar(model: str, rate: float, decay: float, epochs: int) -> Options:
    training = {"learning_rate": rate, "weight_decay": decay, "epochs": epochs, "batch_size": 128}
    augmentation = {"pad": 4, "padding": "reflect", "autoaugment_cutout": 0.5, "grid": 2, "policy_rate": 1e-4}
    return CLASSIC | training | augmentation | {"model": model}


def fine_grained(model: str, side: int, batch_size: int) -> Options:
    """The paper's rate suits torchvision's weights, and barely moves timm's newer ones."""
    training = {"learning_rate": 1e-3, "weight_decay": 1e-4, "epochs": 300, "batch_size": batch_size}
    network = {"model": f"{model}.tv_in1k", "pretrained": True, "image_size": side}
    return CLASSIC | PHOTOS | training | network


def imagenet(model: str) -> Options:
    """The paper's settings for ImageNet are not known beyond the grid, so the rest is chosen."""
    training = {"learning_rate": 0.1, "weight_decay": 1e-4, "epochs": 270, "batch_size": 256, "warmup": 0.03}
    return CLASSIC | PHOTOS | training | {"model": model, "image_size": 224}


SHAKE_SHAKE = ("shake-26-2x32d", "shake-26-2x96d", "shake-26-2x112d")
PYRAMIDS = ("pyramidnet-110", "pyramidnet-272")  # the authors train the first

TRAINING_PRESETS: dict[str, Options] = {
    "cifar10-wrn-28-10": cifar("wrn-28-10", 0.1, 5e-4, 200),
    "cifar100-wrn-28-10": cifar("wrn-28-10", 0.1, 5e-4, 200),
    **{f"cifar10-{model}": cifar(model, 0.2, 1e-4, 600) for model in SHAKE_SHAKE},
    **{f"cifar100-{model}": cifar(model, 0.1, 5e-4, 1200) for model in SHAKE_SHAKE},
    **{f"cifar10-{model}": cifar(model, 0.1, 1e-4, 600) for model in PYRAMIDS},
    **{f"cifar100-{model}": cifar(model, 0.5, 1e-4, 1200) for model in PYRAMIDS},
    **{
        f"fine-grained-{model}-{side}": fine_grained(model, side, batch_size)
        for model, batch_size in {"resnet50": 64, "resnet101": 48}.items()
        for side in (224, 448)
    },
    **{f"imagenet-{model}": imagenet(model) for model in ("resnet50", "resnet200")},
}

UNBOUNDED = {"max_divergence": None}  # the paper lets a policy go where it will

# A method is an agent's name, or its label and its options.
STUDIES: dict[str, Options] = {
    "cooperation": {"methods": ("random", "independent", {"label": "cooperative", "agent": "a2c"})},
    "patches": {"methods": ("random", "a2c"), "grids": (1, 2, 4, 8, 16, 32)},
    "methods": {
        "methods": (
            *("none", "cutout", "mixup", "cutmix", "autoaugment", "randaugment", "trivial", "random"),
            {"label": "paper", "agent": "a2c", "reward": "paper", "agent_options": UNBOUNDED},
            {"label": "adversarial", "agent": "a2c", "reward": "adversarial", "agent_options": UNBOUNDED},
            "mappo",
        )
    },
}
