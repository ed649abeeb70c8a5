"""Puts the agents' observation together from the features and the further parts."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from automl_gym.models import FeatureMap

from .classifier import Classifier, evaluating
from .game import Game
from .networks import build_feature_network
from .parts import PARTS, Part, activations, as_observation, find_parts, of_crops, quarter_statistics, saliency
from .scene import Observation, Probe, Scene


class Thumbnail(nn.Module):
    """The encoder of `features="pixels"`."""

    def forward(self, crops: Tensor) -> Tensor:
        return quarter_statistics(crops)


class Observer(nn.Module):
    """An observation starts with the classifier's `feature_map` if `sees_activations`, else with what `encoder` makes
    of each crop. `parts` follow, and then what the game itself must show: the round, and who the whole-image agent is.
    """

    def __init__(
        self,
        game: Game,
        parts: dict[str, Part],
        *,
        classifier: Classifier | None,
        feature_map: FeatureMap | None,
        sees_activations: bool,
        encoder: Classifier | None,
    ) -> None:
        super().__init__()
        self.game, self.parts, self.feature_map, self.sees_activations = game, parts, feature_map, sees_activations
        self.classifier, self.encoder = classifier, encoder

    @classmethod
    def build(
        cls, game: Game, features: Any, layer: str | None, observe: Any, classifier: Classifier, images: Tensor
    ) -> Self:
        """`images` is any batch of the right shape, on the right device."""
        parts = find_parts(observe)
        if not isinstance(features, str | nn.Module):
            raise TypeError(f"features must be a name or a torch.nn.Module, got {type(features).__name__}")
        if features == "none" and not parts:
            raise ValueError('features="none" leaves the agents nothing to see: name a part in observe')
        if layer is not None and features != "target" and "saliency" not in parts:
            raise ValueError('feature_layer names a layer of the classifier, so it needs features="target"')
        feature_map, encoder = classifier.find_feature_map(images, game.grid, layer), None
        if features in ("target", "pixels"):  # with target features, for agents that see their patch alone
            encoder = Classifier(Thumbnail(), mean=classifier.mean, std=classifier.std).to(images.device)
        elif features != "none":
            encoder = build_feature_network(features, classifier, (images.shape[2], images.shape[3]))
        sees = features == "target" and feature_map is not None
        return cls(game, parts, classifier=classifier, feature_map=feature_map, sees_activations=sees, encoder=encoder)

    def scene(
        self,
        images: Tensor,
        labels: Tensor | None,
        *,
        progress: float = 1.0,
        round: int = 0,
        seed: int = 0,
        classify: Callable[[Tensor], Tensor] | None = None,
    ) -> Scene:
        """Without `classify`, the classifier is run in eval mode."""
        gradient, probe = saliency in self.parts.values(), None
        if self.classifier is not None and (self.sees_activations or gradient or self.has_own_parts):
            probe = Probe(self.classifier.network, self.feature_map, gradient)
        return Scene(images, labels, self.game.grid, progress, round, seed, classify or self._classify, probe)

    @torch.no_grad()
    def forward(self, scene: Scene, *, alone: bool = False) -> Observation:
        """With `alone`, a patch's features come from its own pixels only."""
        seen = [as_observation(name, part(scene), scene) for name, part in self._all_parts(alone).items()]
        patches, image = seen[0] if len(seen) == 1 else (torch.cat(each, -1) for each in zip(*seen, strict=True))
        if self.game.whole_image:
            image = nn.functional.pad(image, (0, 1), value=1)
            patches = torch.cat([nn.functional.pad(patches, (0, 1)), image[:, None]], 1)
        return Observation(patches, image)

    def kept_for_policy(self, *, alone: bool, images: Tensor, labels: Tensor) -> Self:
        """Without the networks that a policy's observation does not use, which is found by trying it on `images`."""
        sees_activations, passes = self.sees_activations and not alone, []
        self(self.scene(images, labels, classify=lambda x: passes.append(x) or self._classify(x)), alone=alone)  # type: ignore[func-returns-value]
        classifier, encoder = self.classifier if passes else None, None if sees_activations else self.encoder
        networks: dict[str, Any] = {"classifier": classifier, "encoder": encoder, "feature_map": self.feature_map}
        return type(self)(self.game, self.parts, sees_activations=sees_activations, **networks)

    def describe(self) -> dict[str, Any]:
        return {
            "parts": list(self.parts),
            "classifier": self.classifier and self.classifier.describe(),
            "feature_map": self.feature_map and dataclasses.asdict(self.feature_map),
            "sees_activations": self.sees_activations,
            "encoder": self.encoder and self.encoder.describe(),
            "thumbnail": self.encoder is not None and isinstance(self.encoder.network, Thumbnail),
        }

    @classmethod
    def from_description(cls, description: dict[str, Any], game: Game, module: nn.Module | None, observe: Any) -> Self:
        """Without weights. `module` stands in for a network that has no name, and `observe` for the user's parts."""
        names, classifier, encoder = description["parts"], description["classifier"], description["encoder"]
        given = find_parts(observe or ())
        own = [part for name, part in given.items() if name not in PARTS]
        if len(own) != len(missing := [name for name in names if name not in PARTS]):
            raise ValueError(
                f"pass the policy's own observations as `observe`, in order: {', '.join(missing) or 'none'}"
            )
        functions = PARTS | dict(zip(missing, own, strict=True))
        return cls(
            game,
            {name: functions[name] for name in names},
            classifier=classifier and Classifier.from_description(classifier, None if classifier["recipe"] else module),
            feature_map=description["feature_map"] and FeatureMap(**description["feature_map"]),
            sees_activations=description["sees_activations"],
            encoder=encoder and Classifier.from_description(encoder, _encoder_module(description, module)),
        )

    @property
    def has_own_parts(self) -> bool:
        return any(name not in PARTS for name in self.parts)

    def _all_parts(self, alone: bool) -> dict[str, Part]:
        features: dict[str, Part] = {}
        if self.sees_activations and not alone:
            features["features"] = activations
        elif self.encoder is not None:
            features["features"] = lambda scene: of_crops(self._encode, scene)
        return features | self.parts | ({"round": self._round} if self.game.rounds > 1 else {})

    def _round(self, scene: Scene) -> Tensor:
        return torch.eye(self.game.rounds, device=scene.images.device)[scene.round].expand(len(scene.images), 1, -1)

    def _classify(self, images: Tensor) -> Tensor:
        assert self.classifier is not None
        with evaluating(self.classifier.network):
            return self.classifier(images, in_training=True)

    def _encode(self, crops: Tensor) -> Tensor:
        assert self.encoder is not None
        with evaluating(self.encoder.network):
            features = self.encoder(crops.expand(-1, len(self.encoder.mean), -1, -1), in_training=True)
        return features.flatten(2).mean(2) if features.ndim > 2 else features


def _encoder_module(description: dict[str, Any], module: nn.Module | None) -> nn.Module | None:
    if description["thumbnail"]:
        return Thumbnail()
    return None if description["encoder"]["recipe"] else module
