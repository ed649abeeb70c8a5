"""`automl-gym export`."""

from automl_gym.cli.fit_settings import ExportSettings
from automl_gym.cli.upscale import refuse_existing
from automl_gym.runs import write_atomically
from automl_gym.sr import Upscaler
from automl_gym.sr.export import to_onnx

Settings = ExportSettings


def run(settings: ExportSettings) -> None:
    out = settings.out
    if out.suffix.lower() not in (".onnx", ".safetensors"):
        raise ValueError(f"--out must end in .onnx or .safetensors, which {out} does not")
    refuse_existing(out, settings.overwrite)
    upscaler = Upscaler.load(settings.model)
    if out.suffix.lower() == ".onnx":
        write_atomically(out, to_onnx(upscaler.network))
    else:
        upscaler.save(out)
    print(f"Wrote {out}: luma [B, 1, h, w] from 0 to 1, to luma {upscaler.scale} times as large")
