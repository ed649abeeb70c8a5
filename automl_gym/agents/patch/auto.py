"""The default agent: it starts from a policy that is safe, and leaves it only on evidence from held-out pictures.

For the first part of a run, some batches try each operation on whole images, and some images have random patches
covered. The reward says which of these would help. Then it settles on one policy for the rest of the run:

- Unless random covering is ruinous, a policy is taught to cover those that mislead the classifier. If the reward is
  clearly for that policy, the classifier has taken a shortcut, and the policy is kept.
- Otherwise, any operation that helps clearly is applied to up to half the images. The others get the safe operations,
  less any that clearly harms.
- If none helps, and the classifier still errs often on held-out pictures and has time to learn its images by heart,
  every image gets any operation at random, unless covering part of a picture tends to hide its class.
- If exchanging the images' colour casts does held-out pictures no harm, and the reward is clearly for it, the shortcut
  is in those, and all images get that.
"""

import copy
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from automl_gym.augment import OPS
from automl_gym.envs.patch_aug import PatchAugEnv
from automl_gym.envs.patch_aug.actions import GRADES, GradedActions
from automl_gym.runs import seeded, to_device

from .agent import Learner
from .distributions import Choice
from .evidence import (
    CLEAR,
    best_harmless,
    estimates,
    held_out_accuracy,
    moments,
    pooled,
    proves_itself,
    scaled_rewards,
    skip_to_last_round,
)
from .policy import Policy
from .safe_policy import SAFE_OPERATIONS, SAFE_SHARE, TONE_OPERATIONS, tone_tells_the_class
from .settings import PolicySettings
from .shortcuts import learn_to_cover

COVERS = ("mixup", "cutmix", "cutout", "erase")  # in order of preference
SWAP = "swap"  # the best cover where it is aimed. At random, or on a whole image, it only makes labels wrong
RECOLOUR = "recolour"  # is tried on a whole batch, since a few images have little to exchange
COVERED_SHARE = 0.3  # of the patches of an image on trial
MOST_TRIALS, COVERING_IMAGES, RECOLOURING_IMAGES = 80, 1024, 512
HELPED_SHARE = 0.5  # of the images, for the operations that help: the training images as they are still count
HELPS, HARMS, RUINS = 0.25, -0.15, -0.3  # mean rewards, in units of the rewards' root mean square
SURVIVING = 0.5  # of the right answers, under a cover. With fewer, the class lies in details, and covers mislabel
NEVER = 1e-9


class Overfitting(NamedTuple):
    """A run overfits if it is at least this long, and under this held-out accuracy when the policy is settled."""

    epochs: int
    steps: int
    accuracy: float


FROM_SCRATCH, PRETRAINED = Overfitting(50, 2048, 0.75), Overfitting(10, 0, 0.9)


@dataclass(frozen=True, kw_only=True)
class AutoSettings(PolicySettings):
    trials: float = 0.06
    """The share of the steps that are trials, of which there are at most 80. Each costs about three steps."""
    search: float = 0.25
    """The share of the run after which the policy is settled."""


class Auto(Learner):
    """Build its env as `PatchAugEnv(data, **Auto.game)`. Keywords are the fields of `AutoSettings`."""

    Settings = AutoSettings
    supports_distributed = True
    game: ClassVar[dict[str, Any]] = {
        "grid": 4,
        "actions": "graded",
        "operations": (*OPS, SWAP, RECOLOUR),
        "whole_image": True,
        "features": "none",
        "observe": ("appearance", "position"),
        "reward": "held-out",
        "withhold": AutoSettings.search,
    }

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, **settings: Any) -> None:
        super().__init__(env, seed=seed, **settings)
        core = self.env
        if not isinstance(core.actions, GradedActions):
            raise ValueError(
                f"auto plays graded actions, and the env has {core.actions.kind} ones. Build it as "
                "PatchAugEnv(data, **Auto.game), or choose another agent, such as mappo"
            )
        with seeded(seed):
            options = {"hidden": self.settings.hidden, "blind": self.settings.blind}
            self.policy = Policy.for_env(core, team_size=core.team_size, **options)
        covers = [core.actions.encode(op, grade) for op in COVERS if op in core.ops for grade in range(GRADES)]
        self._cover, self._every_cover = (covers[GRADES - 1], covers) if covers else (0, [0])
        self._aimed_cover = core.actions.encode(SWAP, GRADES - 1) if SWAP in core.ops else self._cover
        self._recolour = core.actions.encode(RECOLOUR, GRADES - 1) if RECOLOUR in core.ops else 0
        self._untried = self._among((SWAP, RECOLOUR))
        self._generator = torch.Generator(core.device)
        # For each operation on a whole image, and then for covering patches
        self._evidence = torch.zeros(3, len(core.ops) + 1, device=core.device)
        self._covers = False

        self._end = round(self.settings.search * core.total_steps)
        start, count = self._end // 3, min(round(self.settings.trials * core.total_steps), MOST_TRIALS)
        self._trials = {start + number * (self._end - start) // count for number in range(count)}
        telling = self._among(TONE_OPERATIONS if tone_tells_the_class(core.data.train) else ())
        self._allowed = ~(telling | self._untried)
        self._safe = SAFE_SHARE / len(SAFE_OPERATIONS) * (self._among(SAFE_OPERATIONS) & self._allowed)
        self._set_prior(self._safe, torch.zeros_like(self._safe))

    def _among(self, names: tuple[str, ...]) -> Tensor:
        return torch.tensor([op in names for op in self.env.ops], device=self.env.device)

    def advance(self) -> None:
        env = self.env
        if env.steps == self._end and env.training:
            self._settle()
        generator, trial = self.seeded_generator(self._generator, env.position), env.steps in self._trials
        skip_to_last_round(env)
        if trial:
            self._try_out(generator)
        elif self._covers:
            actions = self.policy.predict(env.observe(), generator)
            held_out = to_device(torch.from_numpy(env.rows >= env.data.first_held_out_row), env.device)
            actions[:, : env.patches] *= ~held_out[:, None]  # uncovered, they show that the shortcut is false
            env.step(actions, check=False, reward=False)
        else:  # nothing depends on the observation, so it is not worked out
            actions = Choice(self.policy.prior.expand(env.batch_size, -1, -1)).sample(generator)
            env.step(actions, check=False, reward=False)

    def _try_out(self, generator: torch.Generator) -> None:
        """A quarter of the images have patches covered, a quarter get any operation, and half get promising ones.

        In a game with no whole-image agent, three quarters have patches covered.
        """
        env, count = self.env, len(self.env.ops)
        rows = torch.arange(env.batch_size, device=env.device)
        covered, promising = rows % 4 < (1 if env.game.whole_image else 3), (rows % 4 >= 2) & env.game.whole_image
        mean, error = estimates(self._evidence)
        promise = ((mean + 2 * error)[:-1] / 0.1).expand(env.batch_size, -1)
        ops = Choice((promise * promising[:, None]).masked_fill(self._untried, -1e4)).sample(generator)
        draws = torch.rand(env.batch_size, env.team_size, generator=generator, device=env.device)
        actions = self._cover * (covered[:, None] & (draws < COVERED_SHARE))
        if env.game.whole_image:
            actions[:, -1] = ~covered * (1 + GRADES * ops + (GRADES * draws[:, -1]).long())
        scaled = scaled_rewards(env, actions, ~promising)
        self._evidence.index_add_(1, torch.where(covered, count, ops), moments(scaled))

    def _settle(self) -> None:
        mean, error = estimates(pooled(self.env, self._evidence))
        clear = mean.abs() > CLEAR * error
        kept, helping = self._safe * ~(clear & (mean < HARMS))[:-1], (mean * (clear & (mean > HELPS)))[:-1]
        self._set_prior(kept, torch.zeros_like(helping))
        can_see_shortcuts = self.env.data.held_out is not None  # pictures borrowed from the training set share them
        if can_see_shortcuts and self._cover and mean[-1] > RUINS:
            self._try_covering()  # random patches mostly miss a shortcut, so their reward was only a hint
        if not self._covers and self.env.game.whole_image:
            harder = not helping.any() and self._needs_harder_images()
            self._set_prior(self._allowed / self._allowed.sum().clamp(min=1) if harder else kept, helping)
        if can_see_shortcuts and self._recolour and self.env.game.whole_image:
            self._try_recolouring()

    def _needs_harder_images(self) -> bool:
        """The reward looks one step ahead, so it cannot see what harder images save by the end of a long run."""
        env = self.env
        limits = PRETRAINED if env.settings.pretrained else FROM_SCRATCH
        if env.held_out is None or env.total_steps < limits.steps or env.settings.epochs < limits.epochs:
            return False
        accuracy, covering = held_out_accuracy(env), self._on_whole_images(self._every_cover)
        return bool(accuracy < limits.accuracy and held_out_accuracy(env, covering) >= SURVIVING * accuracy)

    def _on_whole_images(self, choices: list[int]) -> Tensor:
        """A batch's actions: each image gets the next of the `choices`, and its patches get nothing."""
        env = self.env
        in_turn = torch.tensor(list(islice(cycle(choices), env.batch_size)), device=env.device)
        return nn.functional.pad(in_turn[:, None], (env.patches, 0))

    def _try_covering(self) -> None:
        env = self.env
        covering = learn_to_cover(env, self.policy, self._aimed_cover, self.seed)
        if covering is None:
            return

        def aim() -> Tensor:
            actions = covering.predict(env.observe(), self.seeded_generator(self._generator, env.position))
            actions[:, env.patches :] = 0
            return actions

        self._covers = proves_itself(env, aim, COVERING_IMAGES)
        if self._covers:
            self.policy.load_state_dict(covering.state_dict())

    def _try_recolouring(self) -> None:
        env = self.env
        actions = self._on_whole_images([self._recolour])
        harmless = best_harmless(env, lambda scene: [actions]) is not None
        if harmless and proves_itself(env, actions.clone, RECOLOURING_IMAGES):
            self.policy.prior[-1] = -1e4
            self.policy.prior[-1, self._recolour] = 0

    def _set_prior(self, usual: Tensor, helping: Tensor) -> None:
        """A whole image gets a `helping` operation, or else each at its `usual` chance. Patches get none."""
        helped = HELPED_SHARE * helping / helping.sum().clamp(min=NEVER)
        chances = torch.zeros_like(self.policy.prior)
        if self.env.game.whole_image:
            chances[-1, 1:] = (helped + (1 - helped.sum()) * usual).repeat_interleave(GRADES) / GRADES
        chances[:, 0] = 1 - chances.sum(1)
        self.policy.prior.copy_(chances.clamp(min=NEVER).log())

    def metrics(self) -> dict[str, float]:
        """What the trials have shown so far, in units of the rewards' size, and whether a shortcut is being covered."""
        mean = estimates(self._evidence)[0]
        return {"covering_gain": mean[-1].item(), "best_gain": mean[:-1].max().item(), "covers": float(self._covers)}

    def saved_networks(self) -> nn.Module:
        return self.policy

    def load_networks(self, weights: dict[str, Tensor]) -> None:
        """A loaded policy is settled already."""
        super().load_networks(weights)
        self._trials, self._end, self._covers = set(), -1, bool(self.policy.network.last.weight.any())

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy({"policy": self.policy.state_dict(), "evidence": self._evidence, "covers": self._covers})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.policy.load_state_dict(state["policy"])
        self._evidence.copy_(state["evidence"])
        self._covers = state["covers"]
