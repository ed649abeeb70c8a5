"""The report of a search."""

from typing import Any

from automl_gym.envs.sr_search.viewer import draw_architecture
from automl_gym.report.page import COLOURS, Page
from automl_gym.runs import RunRecord
from automl_gym.sr.architecture import Architecture

MAX_DRAWN = 40
GREY = "#94a3b8"


def search_report(record: RunRecord) -> Page:
    """Works on an unfinished run too, which has a log but no front yet."""
    result: dict[str, Any] = record.result or {}
    settings = record.settings
    front = result.get("front", [])
    evaluator = settings.get("evaluator", "live")
    source = f"trained on {settings['data']}" if evaluator == "live" else f"scored by {evaluator}"
    page = Page("Architecture search", f"{settings.get('strategy', 'Every architecture')}, {source}")
    page.headline(
        {
            "Evaluations": len(record.log),
            "Stopped early": result.get("stopped_early") or None,
            "On the front": len(front),
            "Best PSNR (dB)": f"{max(entry['psnr'] for entry in front):.2f}" if front else None,
            "Bicubic (dB)": f"{result['bicubic_psnr']:.2f}" if result.get("bicubic_psnr") else None,
            "Share of the true hypervolume" if result.get("true_front") else "Hypervolume": result.get("hypervolume"),
        }
    )
    if not front:
        page.note("No architecture reached the lowest PSNR allowed." if result else "This search has not finished.")
    with page.chart("Every scored network, the front, and how its hypervolume grew.", columns=2) as (left, right):
        _plot_front(left, record.log, result)
        if curve := result.get("hypervolume_curve"):
            right.step(*zip(*curve, strict=True), where="post")
        right.set(xlabel="Evaluations", ylabel="Hypervolume")
    if front:
        _describe_front(page, front)
    if failures := [(line["architecture"], line["error"]) for line in record.log if line["error"]]:
        page.section("Failures")
        page.table(["Architecture", "Error"], failures)
    page.settings(settings)
    return page


def _plot_front(axes: Any, log: list[dict[str, Any]], result: dict[str, Any]) -> None:
    by_time = bool(log) and log[0]["architecture"].startswith("plain")
    cost, unit, label = ("latency", 1e-3, "Predicted latency (ms)") if by_time else ("mult_adds", 1e9, "Mult-adds (G)")

    def columns(entries: list[dict[str, Any]]) -> tuple[list[float], list[float]]:
        return [entry[cost] / unit for entry in entries], [entry["psnr"] for entry in entries]

    scored = [line for line in log if line["psnr"] is not None]
    axes.scatter(
        *columns([line for line in scored if line.get("fidelity", 1) == 1]), s=9, color=GREY, label="Evaluated"
    )
    if stopped := [line for line in scored if line.get("fidelity", 1) < 1]:
        axes.scatter(*columns(stopped), s=9, marker="x", linewidths=0.6, color=GREY, label="Stopped early (estimated)")
    if result.get("true_front"):
        axes.step(*columns(result["true_front"]), where="post", color=COLOURS[1], linewidth=1, label="True front")
    axes.step(*columns(result.get("front", [])), "o-", where="post", markersize=4, label="Front")
    axes.set(xscale="log", xlabel=label, ylabel="PSNR (dB)")
    for set_formatter in (axes.xaxis.set_major_formatter, axes.xaxis.set_minor_formatter):
        set_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "1235" else "")
    axes.legend()


def _describe_front(page: Page, front: list[dict[str, Any]]) -> None:
    page.section("The front", "No other network is as good on every objective. `fit` trains any of them in full.")
    columns = {
        "PSNR (dB)": [f"{entry['psnr']:.3f}" for entry in front],
        "Mult-adds": [f"{entry['mult_adds'] / 1e9:.3f}G" for entry in front],
        "Parameters": [entry["parameters"] for entry in front],
        "Latency (ms)": [entry["latency"] * 1e3 if "latency" in entry else None for entry in front],
        "Architecture": [entry["architecture"] for entry in front],
        "Model": [entry.get("model") for entry in front],
    }
    columns = {name: values for name, values in columns.items() if any(values)}
    page.table(list(columns), zip(*columns.values(), strict=True))
    page.section("Cells", "A bar is a block, as tall as its filters and as wide as its kernel. An arc is a skip.")
    pictures = [
        (
            draw_architecture(Architecture.parse(e["architecture"]).cells),
            f"{e['psnr']:.3f} dB, {e['mult_adds'] / 1e9:.3f}G",
        )
        for e in front[:: -(-len(front) // MAX_DRAWN)]
    ]
    page.pictures(pictures, width=440)
