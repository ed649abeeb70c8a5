"""The table of commands. It names their code and imports none of it, which keeps `--help` quick."""

from typing import NamedTuple


class Command(NamedTuple):
    """`settings` and `runner` are "module:name", with the module given from inside `automl_gym`."""

    summary: str
    settings: str  # a frozen dataclass whose fields are the options, in a module that imports nothing heavy
    runner: str  # a function of those settings


COMMANDS: dict[str, Command] = {
    "demo": Command(
        "Run both jobs on the built-in data, in a few minutes.", "runs.settings:RunSettings", "cli.demo:run"
    ),
    "augment": Command(
        "Train a classifier while agents learn how to augment each patch.",
        "cli.augment_settings:AugmentSettings",
        "cli.augment:run",
    ),
    "compare": Command(
        "Compare ways of augmenting, over seeds and grids, at equal budgets.",
        "cli.augment_settings:CompareSettings",
        "cli.compare:run",
    ),
    "search": Command(
        "Search for super-resolution networks that trade quality against cost.",
        "cli.search_settings:SearchSettings",
        "cli.search:run",
    ),
    "fit": Command("Train one super-resolution network in full.", "cli.fit_settings:FitSettings", "cli.fit:run"),
    "upscale": Command("Enlarge a photo.", "cli.fit_settings:UpscaleSettings", "cli.upscale:run"),
    "export": Command(
        "Write a trained model as ONNX or safetensors.", "cli.fit_settings:ExportSettings", "cli.export:run"
    ),
    "tabulate": Command(
        "Train every network of a small space, for `search --evaluator` to look up.",
        "cli.search_settings:TabulateSettings",
        "cli.tabulate:run",
    ),
    "report": Command(
        "Write a run's report again, or set several runs side by side.",
        "cli.report_settings:ReportSettings",
        "cli.report:run",
    ),
}
