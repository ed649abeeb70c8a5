"""How a network is trained: the paper's two recipes, two fast ones, and one that finishes a trained network."""

from dataclasses import dataclass, replace
from typing import Literal

RecipeName = Literal["fast", "detail", "polish", "paper", "paper-full"]
BUILT_IN = "built-in"  # the data to train on when none is given: scikit-image's photographs
LARGE_PARAMETERS = 100_000  # where the paper's "large" models begin; it gives no figure
MAX_BATCH_PIXELS = 2**20


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Every recipe trains on randomly flipped and turned crops. The defaults are the fast recipe."""

    steps: int = 600
    batch_size: int = 16
    crop: int = 24
    """The side of a crop of the small image."""
    residual: bool = True
    """Centre the input and learn a correction to bicubic upscaling."""
    rate: float = 5e-3
    """Adam's learning rate."""
    large_rate: float | None = None
    """Adam's rate for a large network, where it differs."""
    muon_rate: float | None = 0.03
    """Muon's rate for the convolutions' weights in a run of 600 steps. With None, Adam trains them too."""
    weight_decay: float = 0.05
    """Of the weights that Muon trains."""
    halve_every: int | None = None
    """Steps between halvings of the rate. With None it climbs for a tenth of the run, then falls in a line to 0."""
    bfloat16: bool = True
    """Compute in bfloat16 on hardware that has it. Weights and the bicubic image stay in float32."""
    for_detail: bool = False
    """Draw crops with detail more often than flat ones, and minimise each one's root mean squared error, not L1."""

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "crop"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be 1 or more, not {getattr(self, name)}")
        if self.batch_size * self.crop**2 > MAX_BATCH_PIXELS:
            raise ValueError(f"batch_size × crop × crop must be at most {MAX_BATCH_PIXELS:,} pixels")

    def schedule(self, step: int) -> float:
        """The share of the full rate at `step`, which counts from 0."""
        if self.halve_every is not None:
            return 0.5 ** (step // self.halve_every)
        return min((step + 1) / (0.1 * self.steps), (self.steps - step) / (0.9 * self.steps), 1.0)

    def rates(self, parameters: int) -> tuple[float, float]:
        """Adam's and Muon's full rates for a network of this size."""
        adam = self.large_rate if self.large_rate and parameters >= LARGE_PARAMETERS else self.rate
        if self.muon_rate is None:
            return adam, 0.0
        calm = min(1.0, (600 / self.steps) ** 0.2)  # a long run gains more from precision than from speed
        return adam * calm, self.muon_rate * calm


_DETAIL = Recipe(batch_size=8, crop=32, weight_decay=0.02, muon_rate=0.04, for_detail=True)
_PAPER = Recipe(steps=10_000, crop=40, residual=False, rate=1e-4, muon_rate=None, halve_every=5_000, bfloat16=False)
RECIPES: dict[str, Recipe] = {
    "fast": Recipe(),
    "detail": _DETAIL,
    "polish": replace(_DETAIL, rate=4e-4, weight_decay=0.0, muon_rate=3e-3),
    "paper": _PAPER,
    "paper-full": replace(_PAPER, steps=240_000, crop=64, large_rate=1e-3, halve_every=80_000),
}


def usual_recipe(plain: bool) -> RecipeName:
    return "detail" if plain else "fast"


def choose_recipe(recipe: str | Recipe = "fast", **changes: int | None) -> Recipe:
    """A recipe by name, with those of `changes` that are not None."""
    if isinstance(recipe, str):
        if recipe not in RECIPES:
            raise ValueError(f"recipe must be one of {', '.join(RECIPES)}, not {recipe!r}")
        recipe = RECIPES[recipe]
    given: dict = {name: value for name, value in changes.items() if value is not None}
    return replace(recipe, **given)
