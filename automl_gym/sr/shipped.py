"""The models that come with the package."""

from pathlib import Path

from automl_gym.sr.architecture import check_scale

NAMES = ("fast", "best")
DEFAULT = "best"


def shipped_path(name: str = DEFAULT, scale: int = 2, *, compressed: bool = False) -> Path:
    """The model's file. One for `compressed` pictures was trained on JPEGs, and removes their artefacts too."""
    if name not in NAMES:
        raise ValueError(f"the models in the package are {' and '.join(NAMES)}, not {name!r}")
    check_scale(scale)
    return Path(__file__).with_name("weights") / f"{name}-x{scale}{'-jpeg' * compressed}.safetensors"
