"""A reward with state: it pays for images that are hard, but that an average of past classifiers still recognises.

From this folder:  automl-gym augment --agent mappo --reward averaged_teacher:AveragedTeacher
"""

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO


class AveragedTeacher:
    max_divergence = 0.3  # keeps the policy from collapsing onto one operation

    def setup(self, env):
        self.model = env.model
        self.weights = {name: weight.detach().clone() for name, weight in env.model.named_parameters()}

    def __call__(self, feedback):
        teachers_logits = feedback.classify(feedback.augmented_images, weights=self.weights)
        return feedback.augmented_loss - feedback.loss(teachers_logits, feedback.augmented_labels)

    def after_step(self):
        for name, weight in self.model.named_parameters():
            self.weights[name].lerp_(weight, 0.05)

    def state_dict(self):
        return self.weights

    def load_state_dict(self, state):
        for name, weight in self.weights.items():
            weight.copy_(state[name])


if __name__ == "__main__":
    env, resumed_env = (PatchAugEnv(reward=AveragedTeacher, per_class=10, batch_size=25, epochs=2) for _ in range(2))
    agent, resumed = MAPPO(env).learn(4), MAPPO(resumed_env)
    resumed_env.load_state_dict(env.state_dict())  # the teacher comes with it
    resumed.load_state_dict(agent.state_dict())
    print("resumes bit for bit:", agent.learn().metrics() == resumed.learn().metrics())
