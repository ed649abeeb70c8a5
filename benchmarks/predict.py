"""`Classifier.predict` beside the loop that one would write with timm and a DataLoader, on a folder of JPEG photos."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
import timm
import torch
from PIL import Image
from skimage import data
from torchvision import datasets, transforms

from automl_gym.data import Preparation
from automl_gym.envs.patch_aug import Classifier
from automl_gym.runs import resolve_device
from benchmarks.timing import print_table, race

# timm's name, the side that it sees, the files' width and height, and their number
CASES = [("resnet18", 32, (32, 32), 512), ("resnet18", 224, (500, 375), 32), ("resnet18", 224, (4000, 3000), 4)]
MEAN, STD = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD


def write_photos(folder, size, count):
    first = Path(folder, "photos", "0.jpg")
    first.parent.mkdir()
    Image.fromarray(data.astronaut()).resize(size).save(first, quality=90)
    for number in range(1, count):
        first.with_stem(str(number)).hardlink_to(first)


def load_classifier(name, side, folder, device):
    network = timm.create_model(name, num_classes=10)
    recipe, preparation = {"name": name, "classes": 10}, Preparation((3, side, side))
    path = Path(folder, "classifier.safetensors")
    Classifier(network, mean=MEAN, std=STD, classes="0123456789", recipe=recipe, preparation=preparation).save(path)
    return Classifier.load(path).to(device)


def plain(name, side, folder, device, workers):
    network = timm.create_model(name, num_classes=10).to(device).eval()
    steps = [transforms.Resize((side, side)), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]

    @torch.inference_mode()
    def predict():
        pictures = datasets.ImageFolder(folder, transforms.Compose(steps))
        loader = torch.utils.data.DataLoader(pictures, 64, num_workers=workers, pin_memory=device.type == "cuda")
        return [network(images.to(device)).softmax(1).max(1).indices.tolist() for images, _ in loader]

    return predict


def measure(name, side, size, count, device):
    with tempfile.TemporaryDirectory() as folder:
        write_photos(folder, size, count)
        loops = {workers: plain(name, side, folder, device, workers) for workers in (0, torch.get_num_threads())}
        classifier = load_classifier(name, side, folder, device)
        times = race({"ours": lambda: classifier.predict(folder), **loops}, seconds=0, rounds=3)
    ratios = (f"{times[workers] / times['ours']:.2f}×" for workers in loops)
    return [f"{name} at {side}", "{}×{}".format(*size), f"{count / times['ours']:,.0f}", *ratios]


def peak_memory(count):
    """In MB, of a process of its own. The network is tiny, so that the pictures would show if they were kept."""
    with tempfile.TemporaryDirectory() as folder:
        write_photos(folder, (96, 96), count)
        predictions = load_classifier("test_resnet", 96, folder, "cpu").predict_each(folder)
        process = psutil.Process()
        return max(process.memory_info().rss for _ in predictions) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = resolve_device(parser.parse_args().device)
    print(f"The plain loop's time as a multiple of ours, on {device} with {torch.get_num_threads()} threads.\n")
    header = ["Network", "Files", "Ours, pictures a second", "No workers", "A worker for each thread"]
    print_table(header, (measure(*case, device) for case in CASES))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = ([f"{count:,}", f"{pool.submit(peak_memory, count).result():.0f}"] for count in (500, 12_000))
        print_table(["Files", "Peak memory, MB"], rows)


if __name__ == "__main__":
    main()
