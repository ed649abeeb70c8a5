"""Writing a classifier or an upscaler as a file that other programs can run."""

import sys
from contextlib import suppress
from pathlib import Path

from automl_gym.envs.patch_aug import Classifier, classifier_file, classifier_onnx
from automl_gym.runs import load_tensors, read_run, write_atomically
from automl_gym.sr import Upscaler
from automl_gym.sr import export as upscaler_onnx
from automl_gym.sr.shipped import NAMES as SHIPPED

CLASSIFYING_COMMANDS = ("augment", "compare", "bench")


def is_classifier(model: str) -> bool:
    """Whatever is not is left to `Upscaler.load`, which also says what is wrong with a missing or damaged file."""
    if model in SHIPPED:
        return False
    with suppress(OSError, ValueError):
        if Path(model).is_dir():
            return Path(model, classifier_file.FILE_NAME).exists() or read_run(model).command in CLASSIFYING_COMMANDS
        load_tensors(model, kind=classifier_file.KIND, version=sys.maxsize)
        return True
    return False


def export_classifier(classifier: Classifier, out: Path) -> str:
    """Returns what the file takes and gives."""
    if out.suffix.lower() != ".onnx":
        classifier.save(out)
        return "for Classifier.load"
    write_atomically(out, classifier_onnx.to_onnx(classifier))
    assert classifier.preparation is not None
    _, height, width = classifier.preparation.shape
    return f"RGB pictures [B, 3, {height}, {width}] from 0 to 1, to logits [B, {len(classifier.classes)}]"


def export_upscaler(upscaler: Upscaler, out: Path, rgb: bool) -> str:
    """Returns what the file takes and gives."""
    if out.suffix.lower() != ".onnx":
        upscaler.save(out)
        return "for Upscaler.load"
    write_atomically(out, upscaler_onnx.to_onnx(upscaler.network, rgb=rgb))
    taken = "RGB [B, 3, h, w]" if rgb else "luma [B, 1, h, w]"
    return f"{taken} from 0 to 1, to the same {upscaler.scale} times as large"
