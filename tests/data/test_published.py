"""Each published set, as a miniature of its real layout."""

import hashlib
import pickle

import numpy as np
import pytest
import scipy.io
import torchvision

from automl_gym.data import cuts, load_data, published


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return hashlib.md5(path.read_bytes()).hexdigest()


def planes(level):
    """A CIFAR image: the red plane, then the green, then the blue."""
    return np.repeat(np.array([level, 1, 2], np.uint8), 1024)


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """Stands in for every download, and records what was asked for."""
    asked = []
    monkeypatch.setattr(published, "download", lambda *request: asked.append(request))
    return asked


@pytest.fixture
def both(listing):
    return lambda data: tuple(listing(images) for images in load_data(data)[:2])


def test_cifar10_binary(tmp_path, both):
    folder = tmp_path / "cifar-10-batches-bin"
    write(folder / "batches.meta.txt", "airplane\nautomobile\n\n")
    for number in range(1, 6):
        write(folder / f"data_batch_{number}.bin", bytes([number % 2]) + planes(number).tobytes())
    write(folder / "test_batch.bin", b"\1" + planes(9).tobytes())
    train, test = both(f"cifar10:{tmp_path}")
    assert (train[:2], len(train), test) == ([(1, "automobile"), (2, "airplane")], 5, [(9, "automobile")])
    assert load_data(f"cifar10:{folder}").test.take([0])[0, :, 31, 5].tolist() == [9, 1, 2]
    write(folder / "test_batch.bin", b"cut short")
    with pytest.raises(ValueError, match=r"test_batch\.bin is damaged"):
        load_data(f"cifar10:{folder}")


def test_cifar100_binary_has_the_fine_labels(tmp_path, both):
    write(tmp_path / "fine_label_names.txt", "apple\naquarium_fish\n")
    write(tmp_path / "train.bin", b"\0\1" + planes(3).tobytes())
    write(tmp_path / "test.bin", b"\1\0" + planes(4).tobytes())
    assert both(f"cifar100:{tmp_path}") == ([(3, "aquarium_fish")], [(4, "apple")])


@pytest.mark.parametrize(("name", "labels"), [("CIFAR10", "labels"), ("CIFAR100", "fine_labels")])
def test_cifar_pickles_are_opened_only_with_the_published_checksums(tmp_path, both, monkeypatch, name, labels):
    dataset = getattr(torchvision.datasets, name)
    folder, meta = tmp_path / dataset.base_folder, dataset.meta
    batch = pickle.dumps({"data": planes(5)[None], labels: [1]})
    train, test = (
        [[file, write(folder / file, batch)] for file, _ in files] for files in (dataset.train_list, dataset.test_list)
    )
    checksum = write(folder / meta["filename"], pickle.dumps({meta["key"]: ["a", "b"]}))
    with pytest.raises(ValueError, match="not the published"):
        load_data(f"{name.lower()}:{tmp_path}")
    for attribute, value in {"train_list": train, "test_list": test, "meta": {**meta, "md5": checksum}}.items():
        monkeypatch.setattr(dataset, attribute, value)
    assert both(f"{name.lower()}:{tmp_path}") == ([(5, "b")] * len(train), [(5, "b")])


def test_cub(tmp_path, both, write_flat):
    folder = tmp_path / "CUB_200_2011"
    files = ["001.Albatross/a.jpg", "001.Albatross/b.jpg", "002.Auklet/a.jpg"]
    for level, file in enumerate(files):
        write_flat(folder / "images" / file, level)
    write(folder / "images.txt", "".join(f"{key} {file}\n" for key, file in enumerate(files, 1)))
    write(folder / "classes.txt", "1 001.Albatross\n2 002.Auklet\n")
    write(folder / "image_class_labels.txt", "1 1\n2 1\n3 2\n")
    write(folder / "train_test_split.txt", "1 0\n2 1\n3 1\n")
    assert both(f"cub:{tmp_path}") == ([(1, "001.Albatross"), (2, "002.Auklet")], [(0, "001.Albatross")])


def test_aircraft(tmp_path, both, write_flat):
    data = tmp_path / "fgvc-aircraft-2013b" / "data"
    for level in range(3):
        write_flat(data / "images" / f"003430{level}.jpg", level)
    write(data / "variants.txt", "707-320\nCessna 172\nF/A-18\n")
    write(data / "images_variant_trainval.txt", "0034301 F/A-18\n0034300 Cessna 172\n")
    write(data / "images_variant_test.txt", "0034302 F/A-18\n")
    assert both(f"aircraft:{tmp_path}") == ([(0, "Cessna 172"), (1, "F/A-18")], [(2, "F/A-18")])


def test_cars(tmp_path, both, write_flat):
    folder = tmp_path / "stanford_cars"
    (folder / "devkit").mkdir(parents=True)
    scipy.io.savemat(folder / "devkit/cars_meta.mat", {"class_names": np.array(["Acura RL", "Audi A5"], object)})
    splits = {"train": "devkit/cars_train_annos.mat", "test": "cars_test_annos_withlabels.mat"}
    for first, (split, annotations) in enumerate(splits.items()):
        rows = np.array(
            [(9, 2, "00001.jpg"), (9, 1, "00002.jpg")], [(key, "O") for key in ("bbox_x1", "class", "fname")]
        )
        scipy.io.savemat(folder / annotations, {"annotations": rows})
        for number in (1, 2):
            write_flat(folder / f"cars_{split}" / f"0000{number}.jpg", 10 * first + number)
    assert both(f"cars:{tmp_path}") == ([(1, "Audi A5"), (2, "Acura RL")], [(11, "Audi A5"), (12, "Acura RL")])


@pytest.mark.parametrize("layout", ["devkit", "kaggle", "sorted"])
def test_imagenet(tmp_path, both, write_flat, layout):
    pictures = tmp_path / "ILSVRC/Data/CLS-LOC" if layout == "kaggle" else tmp_path
    for number, name in enumerate(["n02", "n01"], 1):
        write_flat(pictures / "train" / name / f"{name}_1.JPEG", 10 + number)
        write_flat(
            pictures / "val" / (name if layout == "sorted" else "") / f"ILSVRC2012_val_0000000{number}.JPEG", number
        )
    if layout == "kaggle":
        rows = "ILSVRC2012_val_00000002,n01 1 2 3 4 \nILSVRC2012_val_00000001,n02 1 2 3 4 n02 5 6 7 8\n"
        write(tmp_path / "LOC_val_solution.csv", f"ImageId,PredictionString\n{rows}")
    if layout == "devkit":
        devkit = tmp_path / "ILSVRC2012_devkit_t12" / "data"
        write(devkit / "ILSVRC2012_validation_ground_truth.txt", "1\n2\n")
        synsets = np.array([(1, "n02"), (2, "n01"), (3, "n00")], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
        scipy.io.savemat(devkit / "meta.mat", {"synsets": synsets})
    train, test = both(f"imagenet:{tmp_path}")
    assert (train, sorted(test)) == ([(12, "n01"), (11, "n02")], [(1, "n02"), (2, "n01")])


def test_imagenet_in_torchvisions_place(tmp_path, both, write_flat):
    for level, file in enumerate(["train/n01/a.JPEG", "train/n02/a.JPEG", "val/n02/a.JPEG"]):
        write_flat(tmp_path / "imagenet" / file, level)
    assert both(f"imagenet:{tmp_path}") == ([(0, "n01"), (1, "n02")], [(2, "n02")])


@pytest.mark.parametrize(
    ("name", "place", "cut"),
    [
        (
            "signs",
            "gtsrb/GTSRB/Training",
            {
                "train": ["00000/00000_00000.ppm", "00001/00002_00027.ppm"],
                "val": ["00001/00003_00006.ppm"],
                "test": ["00000/00004_00005.ppm", "00001/00023_00025.ppm"],
                None: ["00000/00000_00001.ppm", "00000/00003_00003.ppm", "00001/00024_00005.ppm"],
            },
        ),
        (
            "eurosat",
            "eurosat/2750",
            {
                "train": ["Forest/Forest_1.jpg", "River/River_100.jpg", "River/River_2.jpg"],
                "val": ["Forest/Forest_101.jpg", "River/River_120.jpg"],
                "test": ["Forest/Forest_400.jpg", "River/River_121.jpg"],
                None: ["River/River_401.jpg"],
            },
        ),
    ],
)
def test_a_tasks_set_is_the_same_from_the_download_and_from_a_cut_copy(tmp_path, write_flat, name, place, cut):
    for level, (split, file) in enumerate((split, file) for split, files in cut.items() for file in files):
        write_flat(tmp_path / "whole" / place / file, level)
        if split:
            write_flat(tmp_path / "cut" / split / file, level)
    expected = load_data(tmp_path / "cut").fingerprint
    assert load_data(f"{name}:{tmp_path / 'whole'}").fingerprint == expected
    assert load_data(f"{name}:{tmp_path / 'cut'}").fingerprint == expected


@pytest.mark.parametrize(("name", "place", "scored"), [("cifar4k", "cifar10", 5), ("clothing", "clothing", 4)])
def test_a_tasks_set_keeps_each_classs_first_pictures(tmp_path, both, write_flat, monkeypatch, name, place, scored):
    monkeypatch.setattr(cuts, "CIFAR_PER_CLASS", 1)
    monkeypatch.setattr(cuts, "CLOTHING_PER_CLASS", 1)
    for level, file in enumerate(["train/a/0", "train/a/1", "train/b/0", "train/b/1", "validation/a/0", "test/a/0"]):
        write_flat(tmp_path / place / f"{file}.jpg", level)
    assert both(f"{name}:{tmp_path}") == ([(0, "a"), (2, "b")], [(scored, "a")])


@pytest.mark.parametrize(("name", "downloaders"), [("cifar10", ["CIFAR10"]), ("signs", ["GTSRB"]), ("cub", [])])
def test_a_missing_set_is_downloaded_only_where_torchvision_can(tmp_path, downloads, name, downloaders):
    with pytest.raises(FileNotFoundError, match=f"does not hold {name}"):
        load_data(f"{name}:{tmp_path}")
    assert downloads == [(downloader, tmp_path) for downloader in downloaders]
