"""Named sets of options. A flag on the command line overrides its preset."""


def cifar(model: str, rate: float, decay: float, epochs: int) -> str:
    training = f"--learning-rate {rate} --weight-decay {decay} --epochs {epochs} --batch-size 128 --warmup 0"
    return f"--model {model} {training} --grid 2 --policy-rate 1e-4"


def fine_grained(model: str, side: int) -> str:
    """The paper's rate suits torchvision's weights, and barely moves timm's newer ones."""
    training = "--optimizer sgd --learning-rate 1e-3 --weight-decay 1e-4 --batch-size 64 --warmup 0"
    return f"--model {model}.tv_in1k --pretrained --image-size {side} {training} --grid 4 --policy-rate 1e-3"


def imagenet(model: str) -> str:
    """The paper's settings for ImageNet are not known beyond the grid, so the rest is chosen."""
    training = "--learning-rate 0.1 --weight-decay 1e-4 --epochs 270 --batch-size 256"
    return f"--model {model} --image-size 224 {training} --grid 4"


SHAKE_SHAKE = ("shake-26-2x32d", "shake-26-2x96d", "shake-26-2x112d")

TRAINING_PRESETS = {
    "cifar10-wrn-28-10": cifar("wrn-28-10", 0.1, 5e-4, 200),
    "cifar100-wrn-28-10": cifar("wrn-28-10", 0.1, 5e-4, 200),
    **{f"cifar10-{model}": cifar(model, 0.2, 1e-4, 600) for model in SHAKE_SHAKE},
    **{f"cifar100-{model}": cifar(model, 0.1, 5e-4, 1200) for model in SHAKE_SHAKE},
    "cifar10-pyramidnet-272": cifar("pyramidnet-272", 0.1, 1e-4, 600),
    "cifar100-pyramidnet-272": cifar("pyramidnet-272", 0.5, 1e-4, 1200),
    **{
        f"fine-grained-{model}-{side}": fine_grained(model, side)
        for model in ("resnet50", "resnet101")
        for side in (224, 448)
    },
    **{f"imagenet-{model}": imagenet(model) for model in ("resnet50", "resnet200")},
}

UNBOUNDED = "--agent-options max_divergence=None"  # the paper lets a policy go where it will

STUDIES = {
    "cooperation": "--methods random independent cooperative=a2c",
    "patches": "--methods random a2c --grids 1 2 4 8 16 32",
    "methods": "--methods none cutout mixup cutmix autoaugment randaugment trivial random "
    f"'paper=a2c --reward paper {UNBOUNDED}' 'adversarial=a2c --reward adversarial {UNBOUNDED}' mappo",
}
