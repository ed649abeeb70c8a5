"""The one kind of policy that every learner gives, ours or a library's."""

from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from automl_gym.envs.patch_aug import Actions, BatchedEnv, Observation
from automl_gym.envs.patch_aug.actions import ContinuousActions

from .distributions import Choice, ChoiceWithMagnitude
from .networks import PatchNetwork, RunningScale

Output = Literal["logits", "values"]


class Policy(nn.Module):
    """π(a | o, s), shared by all agents: it standardises an observation, and `network` gives for each agent

    - "logits": a distribution, from which the action is drawn;
    - "values": each discrete action's Q, of which the highest is taken.

    With `alone` it sees only the agent's own features. With `blind` it sees zeros. With a `team_size` it has a `prior`
    [agents, actions], which is added to the logits.
    """

    prior: Tensor

    def __init__(
        self,
        actions: Actions,
        *,
        features: int,
        hidden: int,
        output: Output = "logits",
        alone: bool = False,
        blind: bool = False,
        team_size: int | None = None,
    ) -> None:
        super().__init__()
        if output == "values" and not actions.discrete:
            raise ValueError('Q-learning needs actions="paper" or "graded", and the env has continuous ones')
        self.actions, self.features, self.hidden = actions, features, hidden
        self.output, self.alone, self.blind = output, alone, blind
        self.team_size = team_size
        self.patch_scale, self.image_scale = RunningScale(features), RunningScale(features)
        outputs = actions.size if actions.discrete else 3 * (len(actions.ops) + 1)
        self.network = PatchNetwork(features, hidden, outputs, alone=alone)
        self.register_buffer("prior", torch.zeros(team_size, outputs) if team_size else None)

    @classmethod
    def for_env(cls, env: BatchedEnv, *, alone: bool = False, **options: Any) -> Self:
        features = env.crop_feature_size if alone else env.feature_size
        return cls(env.actions, features=features, alone=alone, **options).to(env.device)

    def describe(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("features", "hidden", "output", "alone", "blind", "team_size")}

    def standardise(self, seen: Observation, *, update: bool = False) -> Observation:
        """With `update`, the moving averages take this observation in first."""
        if self.blind:
            return Observation(*map(torch.zeros_like, seen))
        if update:
            self.patch_scale.update(seen.patches)
            self.image_scale.update(seen.image)
        return Observation(self.patch_scale(seen.patches), self.image_scale(seen.image))

    def distribution(self, outputs: Tensor) -> Choice:
        """From the network's "logits"."""
        continuous = isinstance(self.actions, ContinuousActions)
        return ChoiceWithMagnitude(outputs, self.actions) if continuous else Choice(outputs)  # type: ignore[arg-type]

    @torch.no_grad()
    def predict(self, seen: Observation, generator: torch.Generator | None = None) -> Tensor:
        """Actions [B, agents] for a raw observation. With no generator, the likeliest."""
        outputs = self.network(self.standardise(seen)).float()
        outputs = outputs if self.prior is None else outputs + self.prior
        return self.distribution(outputs).sample(generator if self.output == "logits" else None)
