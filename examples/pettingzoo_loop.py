"""The PettingZoo interface: every patch of a batch is an agent. These ones choose at random."""

from automl_gym import PatchAugEnv


def main(epochs=40):
    env = PatchAugEnv("digits", grid=2, epochs=epochs, seed=0)
    while not env.finished:
        observations, infos = env.reset()
        while env.agents:
            actions = {agent: env.action_space(agent).sample() for agent in env.agents}  # your policy goes here
            observations, rewards, terminations, truncations, infos = env.step(actions)  # noqa: RUF059

    accuracy = env.evaluate()["accuracy"]
    print(f"{len(env.possible_agents)} agents, {env.batched.steps} steps, test accuracy {accuracy:.1%}")
    return env


if __name__ == "__main__":
    main()
