"""The batched env: the turn of observing, acting, paying and training, in tensors on the model's device."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.augment import Augmented
from automl_gym.runs import to_device

from .actions import Actions
from .assembly import assemble, checked_seed
from .batches import Batch
from .game import Move
from .rewards import restore_reward, reward_state
from .scene import Observation, Scene
from .tally import Tally
from .target import own_precision
from .turn import Payment, Turn, pay

STEPS_BETWEEN_CHECKS = 200  # for a diverged loss, on a device where each look makes the host wait
REFRESHING_BATCHES = 8


class Step(NamedTuple):
    """What one round of actions gives. Before a batch's last round the rewards are 0 and there is no loss."""

    rewards: Tensor
    """[B]: each team's."""
    patch_rewards: Tensor
    """[B, agents]: each agent's, which is its team's unless `credit="patch"` or the reward says otherwise."""
    terminated: bool
    """Whether the episode ended."""
    applied: Tensor
    """[B, agents]: the operations of this round, with -1 where none was applied."""
    loss: Any
    """[B]: on the augmented images."""
    last_round: bool
    """Whether the batch is done with, so that the next observation is of other images."""


class LastBatch(NamedTuple):
    batch: Batch
    actions: Tensor | None  # of its last round
    augmented: Augmented


class BatchedEnv:
    """PatchAugEnv's state and rules. The arguments are described there."""

    def __init__(self, data: Any = "digits", test_data: Any = None, model: Any = "small", **options: Any) -> None:
        parts = assemble(data, test_data, model, **options)
        self.settings, self.data, self.held_out, self.game = parts.settings, parts.data, parts.held_out, parts.game
        self.target, self.observer, self.reward, self._batches = (
            parts.target,
            parts.observer,
            parts.reward,
            parts.batches,
        )
        self.total_steps, self._refreshes = parts.total_steps, parts.refreshes_statistics
        self.device, self.classifier, self.batch_size = (
            self.data.train.device,
            self.target.classifier,
            parts.batches.size,
        )
        self.rank, self.ranks = parts.batches.rank, parts.batches.ranks
        self.tally = Tally(self.actions, self.device)
        self.steps = 0  # of the optimiser
        self.last: LastBatch | None = None
        self._frozen, self._idle_steps = False, 0
        self._turn: Turn | None = None
        self.feature_size, self.crop_feature_size = (self._trial_size(alone) for alone in (False, True))
        if hasattr(self.reward, "setup"):
            with self.target.protected(self.seed):
                self.reward.setup(self)
        self._start = self.state_dict()

    @property
    def batched(self) -> Self:
        """So that code may be given either this or a `PatchAugEnv`."""
        return self

    @property
    def model(self) -> nn.Module:
        return self.classifier.network

    @property
    def actions(self) -> Actions:
        return self.game.actions

    @property
    def ops(self) -> tuple[str, ...]:
        """The operations' names."""
        return self.actions.ops

    @property
    def grid(self) -> tuple[int, int]:
        return self.game.grid

    @property
    def patches(self) -> int:
        """In an image."""
        return self.game.patches

    @property
    def team_size(self) -> int:
        """An image's agents: its patches, and then the whole-image agent if there is one."""
        return self.game.team_size

    @property
    def seed(self) -> int:
        return self._batches.seed

    @property
    def flip(self) -> bool:
        """Whether half the images are mirrored."""
        return self._batches.flip

    @property
    def progress(self) -> float:
        return self.steps / self.total_steps

    @property
    def finished(self) -> bool:
        return self.steps >= self.total_steps

    @property
    def training(self) -> bool:
        """Whether the current batch will move the weights."""
        return not (self._frozen or self.finished)

    @property
    def position(self) -> int:
        """Of the current batch in the stream. Steps that do not train move it only for as long as they last."""
        return self.steps + self._idle_steps

    @property
    def round(self) -> int:
        """Rounds played on the current batch."""
        return 0 if self._turn is None else len(self._turn.actions)

    @property
    def batch(self) -> Batch:
        """The current mini-batch, before the agents act."""
        return self._current().batch

    @property
    def rows(self) -> np.ndarray:
        """[B]: the current images' places in the training set."""
        return self._batches.rows(self.position)

    @property
    def scene(self) -> Scene:
        """The current images, after the rounds played so far."""
        return self._current().scenes[-1]

    def observe(self, *, alone: bool = False) -> Observation:
        """The current images' features; free when repeated. With `alone`, a patch's depend on its own pixels only."""
        seen = self._current().seen
        if alone not in seen:
            seen[alone] = self.observe_scene(self.scene, alone=alone)
        return seen[alone]

    def observe_scene(self, scene: Scene, *, alone: bool = False) -> Observation:
        """What the agents would see of any scene, such as one of `held_out_scenes`."""
        with self.target.protected(self.batch.model_seed) if self.observer.has_own_parts else nullcontext():
            return self.observer(scene, alone=alone)

    def step(self, actions: Any, *, check: bool = True, reward: bool = True) -> Step:
        """Plays a round of `actions` [B, agents]. After the last, it trains on the result and moves to the next batch.

        Checking actions that are on a GPU makes the host wait, so code that samples them itself passes `check=False`.
        An agent that will not learn from this step passes `reward=False`, and is paid 0 in place of that work.
        """
        actions = to_device(self._checked(actions) if check else actions, self.device)
        turn, trains, moves = self._current(), self.training, self._play(actions)
        applied, nothing = self.game.outcome(moves).applied, torch.zeros(self.batch_size, device=self.device)
        if self.round + 1 < self.game.rounds:
            self._begin_round(actions, moves)
            return Step(nothing, nothing[:, None].expand_as(applied), False, applied, None, False)
        turn = turn.after(actions, moves)
        loss, paid = self._finish(turn, self.game.outcome(turn.moves), reward)
        teams, agents = (paid.teams, paid.agents) if paid else (nothing, nothing[:, None])
        terminated = self.position % self.settings.episode_length == 0 or (trains and self.finished)
        return Step(teams, agents.expand_as(applied), terminated, applied, loss, True)

    def augment(self, actions: Tensor) -> Augmented:
        """The current images under `actions` [B, agents]. Nothing moves."""
        return self.game.outcome(self._play(to_device(actions, self.device)))

    def train_on(self, augmented: Augmented) -> Any:
        """In place of `step`, for a policy that augments in a way of its own: trains on its version of the batch.

        Returns each image's loss [B], or None while the env does not train.
        """
        return self._finish(self._current(), augmented._replace(applied=None), reward=False)[0]

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Steps inside see the coming batches and train nothing. Afterwards the training is where it was."""
        before, rewarded = (self._frozen, self._idle_steps, self._turn), reward_state(self.reward)
        self._frozen = True
        try:
            yield
        finally:
            self._frozen, self._idle_steps, self._turn = before
            restore_reward(self.reward, rewarded)

    def held_out_scenes(self, count: int) -> Iterator[Scene]:
        """That many batches of the held-out pictures, cropped and mirrored as the training images are."""
        if self.held_out is None:
            raise ValueError("this env has no held-out pictures: pass held_out, or set withhold")
        batches = replace(self._batches, data=self.held_out, withheld_until=0, _orders={})
        for batch in map(batches.__getitem__, range(count)):
            yield self._scene(batch, batch.images, batch.labels, 0)

    def evaluate(self, data: Any = None) -> dict[str, Any]:
        """`accuracy`, from 0 to 1, mean `loss` and the scores by class, on the test set or on another `ImageSet`."""
        data = self.data.test if data is None else data.to(self.device)
        if data is None:
            raise ValueError("evaluate() needs test images: pass test_data to PatchAugEnv")
        self.tally.check(finished=self.finished)
        return self.target.evaluate(data, self.batch_size)

    def restart(self, seed: int | None = None) -> None:
        """Starts the training over from the first weights. A seed changes the batches and every draw."""
        self.load_state_dict(self._start | {"seed": self.seed if seed is None else checked_seed(seed)})

    def state_dict(self) -> dict[str, Any]:
        """A copy of all that the training depends on. Draws follow from the seed and the step."""
        parts = {"target": self.target.state_dict(), "tally": self.tally.state_dict()}
        played = list(self._turn.actions) if self._turn and not self._frozen else []
        return {"seed": self.seed, "steps": self.steps, "reward": reward_state(self.reward), "rounds": played, **parts}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.target.load_state_dict(state["target"])
        self.tally.load_state_dict(state["tally"])
        restore_reward(self.reward, state.get("reward"))
        self._batches.seed, self.steps = state["seed"], state["steps"]
        self._idle_steps, self._turn, self.last = 0, None, None
        self._replay(state.get("rounds", []))

    def fork(self) -> Self:
        """An independent copy of the training, with its own model and reward. The images are shared."""
        twin = object.__new__(type(self))
        shared = [self.data, self.data.train, self.held_out, self._start]
        memo = {id(part): part for part in shared} | {id(self): twin}
        twin.__dict__ = copy.deepcopy(self.__dict__ | {"_turn": None}, memo)
        if self._frozen:
            twin._frozen, twin._idle_steps = False, 0
        elif self._turn is not None:
            twin._replay(self._turn.actions)
        return twin

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise TypeError(
            "a live PatchAugEnv cannot be pickled or copied, since the copy would train and your model would not. "
            "Use the native adapters in automl_gym.baselines (Stable-Baselines3, tianshou, TorchRL), "
            "fork() for an independent copy, or state_dict() to save it"
        )

    def _current(self) -> Turn:
        if self._turn is None:
            batch = self._batches[self.position]
            self._turn = Turn(batch, self.steps, (self._scene(batch, batch.images, batch.labels, 0),))
        return self._turn

    def _scene(self, batch: Batch, images: Tensor, labels: Tensor, round: int) -> Scene:
        classify = partial(self.target.classify, mode=self.settings.reward_mode, seed=batch.model_seed)
        moment: dict[str, Any] = {"progress": self.progress, "round": round, "seed": batch.augment_seed}
        return self.observer.scene(images, labels, classify=classify, **moment)

    def _trial_size(self, alone: bool) -> int:
        images = torch.zeros(3, *self.data.train.shape, dtype=torch.uint8, device=self.device)
        labels = torch.full((3, self._batches.classes), 1 / self._batches.classes, device=self.device)
        with self.target.protected(self.seed):
            return self.observer(self.observer.scene(images, labels), alone=alone).image.shape[1]

    def _play(self, actions: Tensor) -> list[Move]:
        rising = self.settings.magnitude_schedule == "linear"
        scale = min(1, (self.steps + 1) / self.total_steps) if rising else 1
        pictures = Augmented(self.scene.images, self.scene.labels)
        return self.game.play(pictures, actions, self.batch.augment_seed, self.round, scale)

    def _begin_round(self, actions: Tensor, moves: list[Move]) -> None:
        turn, (images, labels, _) = self._current(), moves[-1].after
        self._turn = turn.after(actions.clone(), moves, self._scene(turn.batch, images, labels, self.round + 1))

    def _replay(self, rounds: Sequence[Tensor]) -> None:
        for actions in rounds:
            self._begin_round(actions.to(self.device), self._play(actions.to(self.device)))

    def _finish(self, turn: Turn, result: Augmented, reward: bool) -> tuple[Any, Payment | None]:
        """Pays for the batch if asked, trains on it unless frozen, and moves on. Returns the losses and the pay."""
        pays = reward or self.settings.log_reward
        with own_precision(self.device):
            outcome = self._train(turn, result, pays) if self.training else self._pass_over(turn, result, pays)
        self.last, self._turn = LastBatch(turn.batch, turn.actions[-1] if turn.actions else None, result), None
        return outcome

    def _pass_over(self, turn: Turn, result: Augmented, pays: bool) -> tuple[Any, Payment | None]:
        with self.target.protected(turn.batch.model_seed):
            paid = pay(self.reward, turn, result, self.target, self.settings, None) if pays else None
        self._idle_steps += 1
        return paid and paid.feedback.augmented_loss, paid

    def _train(self, turn: Turn, result: Augmented, pays: bool) -> tuple[Tensor, Payment | None]:
        wanted = {"watched": pays, "pixel_gradient": pays and turn.wants_credit(self.settings)}
        with self.target.step(result.images, result.labels, seed=turn.batch.model_seed, **wanted) as trained:
            paid = pay(self.reward, turn, result, self.target, self.settings, trained) if pays else None
        self.tally.add_step(trained.losses, paid.teams if paid else None)
        for actions in turn.actions:
            self.tally.add_choices(actions, late=self.steps >= self.total_steps // 2)
        self.steps += 1
        if hasattr(self.reward, "after_step"):
            with self.target.protected(turn.batch.model_seed), torch.no_grad():
                self.reward.after_step()
        if self.finished and self._refreshes:
            self.target.refresh_statistics(self._batches.plain(REFRESHING_BATCHES))
        if self.finished or self.steps % STEPS_BETWEEN_CHECKS == 0:
            self.tally.check(finished=self.finished)
        return trained.losses, paid

    def _checked(self, actions: Any) -> Tensor:
        actions, own = torch.as_tensor(actions), self.actions.shape
        shape = (self.batch_size, self.team_size, *own)
        by_row = None if self.game.whole_image else (self.batch_size, *self.grid, *own)
        if actions.shape not in (shape, by_row):
            raise ValueError(
                f"actions must be [B, agents{', numbers' * len(own)}] = {list(shape)}, got {list(actions.shape)}"
            )
        return self.actions.checked(actions).reshape(shape)
