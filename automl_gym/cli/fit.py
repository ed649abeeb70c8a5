"""`automl-gym fit`."""

from automl_gym.experiments.search_settings import FitSettings
from automl_gym.runs.folder import REPORT

Settings = FitSettings


def run(settings: FitSettings) -> None:
    from automl_gym.experiments.fitting import run_fit

    result = run_fit(settings)
    print(f"PSNR {result['psnr']:.2f} dB (bicubic {result['bicubic_psnr']:.2f}), SSIM {result['ssim']:.4f}")
    print(f"See {result.folder / REPORT}. Use it with: automl-gym upscale PHOTO --model {result.folder}")
