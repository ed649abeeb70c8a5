"""The report of one network's full training."""

import numpy as np

from automl_gym.data import read_image
from automl_gym.envs.sr_search.viewer import draw_architecture
from automl_gym.report.page import Page
from automl_gym.runs import RunRecord
from automl_gym.sr.architecture import Architecture

SAMPLES = "samples.png"
SAMPLE_COLUMNS = ("Bicubic", "This network", "Truth")


def fit_report(record: RunRecord) -> Page:
    settings, result = record.settings, record.result
    tested_on = settings["test"] or "pictures held out from it"
    page = Page(
        "Super-resolution network", f"×{settings['scale']}, trained on {settings['data']}, tested on {tested_on}"
    )
    if result is None:
        page.note("This training has not finished.")
    else:
        page.headline(
            {
                "PSNR (dB)": f"{result['psnr']:.2f}",
                "Bicubic (dB)": f"{result['bicubic_psnr']:.2f}",
                "SSIM": f"{result['ssim']:.4f}",
                "Mult-adds": f"{result['mult_adds'] / 1e9:.3f}G",
                "Parameters": result["parameters"],
                "Training": f"{result['train_seconds']:,.0f} s",
            }
        )
        cells = draw_architecture(Architecture.parse(result["architecture"]).cells)
        page.pictures([(cells, result["architecture"])], width=min(cells.shape[1], 900))
    with page.chart("The error of luma on training crops, from 0 to 1.") as axes:
        axes.plot([line["step"] for line in record.log], [line["loss"] for line in record.log])
        axes.set(xlabel="Step", ylabel="Loss")
    if (record.folder / SAMPLES).exists():
        page.section("Details of test pictures")
        samples = read_image(record.folder / SAMPLES)
        for row in np.vsplit(samples, len(samples) * len(SAMPLE_COLUMNS) // samples.shape[1]):
            page.pictures(zip(np.hsplit(row, len(SAMPLE_COLUMNS)), SAMPLE_COLUMNS, strict=True), width=288)
    page.settings(settings)
    return page
