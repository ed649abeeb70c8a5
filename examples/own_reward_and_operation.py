"""Your own reward and your own operation, each one small function."""

import numpy as np

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import A2C
from automl_gym.augment import OPERATIONS, Curve


def gamma(draws):
    """An operation turns random draws into a Warp, a Curve, a Blend or an Equalize, which run on any device."""
    exponent = 3.0 ** (draws.sign * draws.magnitude)
    return Curve(255 * np.linspace(0, 1, 256) ** exponent[..., None])


def moderately_hard(feedback):
    """One reward for each image [B], highest where the augmentation raises its loss by a tenth of a nat."""
    return -(feedback.augmented_loss - feedback.clean_loss - 0.1).abs()


def main(epochs=40):
    operations = {"gamma": gamma, **{name: OPERATIONS[name] for name in ("rotate", "invert", "cutout")}}
    env = PatchAugEnv("digits", operations=operations, reward=moderately_hard, epochs=epochs, seed=0)
    A2C(env, seed=0).learn()

    shares = env.batched.tally.late_shares()
    print(f"test accuracy {env.evaluate()['accuracy']:.1%}")
    print(", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    return env


if __name__ == "__main__":
    main()
