"""The tasks by name. Any change to one's data, network, recipe, game or budget makes a new version."""

from typing import Any

from . import puzzles
from .search import SEARCH_TASKS
from .task import BuiltInTask, RealTask, Task

QUICK: dict[str, Any] = {
    "batch_size": 64,
    "epochs": 24,
    "pad": 0,
    "flip": False,
    "refresh_statistics": False,
    "features": "none",
    "magnitude": (0.4, 1),
}
REAL: dict[str, Any] = {"grid": 4, "whole_image": True, "features": "none", "observe": ("appearance", "position")}

TASKS: dict[str, Task] = {
    "tag-v0": BuiltInTask(
        summary="Perception: find the mark that gives the class away, and destroy it.",
        puzzle=puzzles.tag,
        options=QUICK | {"grid": 3, "operations": puzzles.TAG_OPERATIONS, "observe": ("appearance",)},
        references={"random": 0.110, "blind": 0.178, "oracle": 0.918},
    ),
    "negative-v0": BuiltInTask(
        summary="Coordination: invert all of a picture's patches, or none.",
        puzzle=puzzles.negative,
        options=QUICK | {"grid": 3, "operations": puzzles.NEGATIVE_OPERATIONS, "observe": ("coin",)},
        references={"random": 0.658, "blind": 0.780, "oracle": 0.879},
    ),
    "needle-v0": BuiltInTask(
        summary="Restraint: cover the misleading background, and spare the small digit.",
        puzzle=puzzles.needle,
        options=QUICK | {"grid": 2, "operations": puzzles.NEEDLE_OPERATIONS, "observe": ("appearance",)},
        references={"random": 0.098, "blind": 0.099, "oracle": 0.876},
    ),
    "lookout-v0": BuiltInTask(
        summary="Partial information: some agents cannot see, and must reason from what the others report.",
        puzzle=puzzles.tag,
        options=QUICK | {"grid": 3, "operations": puzzles.TAG_OPERATIONS, "observe": (puzzles.lookouts_view,)},
        references={"random": 0.110, "blind": 0.188, "oracle": 0.918},
    ),
    "primer-v0": BuiltInTask(
        summary="Late reward: prime a patch in one round so that paint sticks in the next, and be paid only then.",
        puzzle=puzzles.primer,
        options=QUICK | {"grid": 2, "rounds": 2, "operations": puzzles.PRIMER_OPERATIONS, "observe": ("appearance",)},
        references={"random": 0.114, "blind": 0.153, "oracle": 0.876},
    ),
    "signs-v0": RealTask(
        summary="German traffic signs, of which there are few that are not near copies.",
        published="signs",
        options=REAL | {"image_size": 32, "flip": False, "reward": "held-out"},
        references={"random": 0.477, "none": 0.876},
    ),
    "eurosat-v0": RealTask(
        summary="Satellite tiles, in which colour is evidence.",
        published="eurosat",
        options=REAL | {"image_size": 32, "flip": True, "reward": "held-out"},
        references={"random": 0.755, "none": 0.911},
    ),
    "cifar4k-v0": RealTask(
        summary="CIFAR-10 from 4,000 images.",
        published="cifar4k",
        options=REAL | {"flip": True, "learning_rate": 0.24},
        references={"random": 0.698, "none": 0.754},
    ),
    "clothing-v0": RealTask(
        summary="A short fine-tuning of a pretrained ResNet-18 on photos of clothes.",
        published="clothing",
        options=REAL
        | {"model": "resnet18", "pretrained": True, "image_size": 96, "resize": "crop"}
        | {"flip": True, "batch_size": 32, "epochs": 10},
        references={"random": 0.836, "none": 0.839},
    ),
}
BUILT_IN = tuple(name for name, task in TASKS.items() if isinstance(task, BuiltInTask))


def make(name: str, **options: Any) -> Any:
    """The task's env. It takes `seed`; for a real task, the folder `data`; and `device` and `render_mode`."""
    known: dict[str, Any] = TASKS | SEARCH_TASKS
    if name not in known:
        raise ValueError(f"task must be one of {', '.join(known)}, got {name!r}")
    return known[name].make(**options)
