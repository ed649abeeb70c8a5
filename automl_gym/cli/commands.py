"""The commands and their summaries. Each has a module of its name in this package, with `Settings` and `run`."""

COMMANDS = {
    "demo": "Run both jobs on the built-in data, in a few minutes.",
    "augment": "Train a classifier while agents learn how to augment each patch.",
    "compare": "Compare ways of augmenting, over seeds and grids, at equal budgets.",
    "bench": "Score learners on the built-in tasks, from 0 for random choices to 1 for an oracle.",
    "predict": "Label pictures with a trained classifier.",
    "search": "Search for super-resolution networks that trade quality against cost.",
    "fit": "Train one super-resolution network in full.",
    "upscale": "Enlarge photos.",
    "export": "Write a trained model as ONNX or safetensors.",
    "tabulate": "Train every network of a small space, for `search --evaluator` to look up.",
    "report": "Write a run's report again, or set several runs side by side.",
}
