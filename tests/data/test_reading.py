import json
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from automl_gym.data import list_images, load_data, read_image, reading
from automl_gym.data.pictures import FilePictures
from automl_gym.data.reading import shown_size

ROWS, COLUMNS = np.mgrid[:24, :40]
PICTURE = np.stack([ROWS * 10, COLUMNS * 6, 250 - ROWS * 4 - COLUMNS * 3], axis=2).astype(np.uint8)
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: PICTURE,
    2: PICTURE[:, ::-1],
    3: PICTURE[::-1, ::-1],
    4: PICTURE[::-1],
    5: PICTURE.swapaxes(0, 1),
    6: np.rot90(PICTURE),
    7: PICTURE[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PICTURE, -1),
}


def error(path, expected):
    image = read_image(path)
    assert (image.dtype, image.shape, image.flags.writeable) == (np.uint8, expected.shape, True)
    return np.abs(image.astype(int) - expected).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp", "avif"])
def test_every_orientation_comes_out_upright(tmp_path, suffix):
    for orientation, stored in STORED.items():
        path, exif = tmp_path / f"{orientation}.{suffix}", Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(stored).save(path, exif=exif)
        assert error(path, PICTURE) < 4, orientation
        assert list(FilePictures([str(path)]).measure(shown_size)) == [(24, 40)]


@pytest.mark.parametrize(
    ("mode", "suffix", "tolerance"),
    [("CMYK", "jpg", 4), ("CMYK", "tiff", 0), ("RGBA", "png", 0), ("P", "gif", 16), ("RGB", "bmp", 0)],
)
def test_colour_modes_become_rgb(tmp_path, mode, suffix, tolerance):
    Image.fromarray(PICTURE).convert(mode).save(path := tmp_path / f"a.{suffix}")
    assert error(path, PICTURE) <= tolerance


@pytest.mark.parametrize(
    ("dtype", "scale", "suffix"),
    [("<u2", 257, "png"), ("<u2", 257, "pgm"), (">u2", 257, "tiff"), ("<i4", 257, "tiff"), ("<f4", 1 / 255, "tiff")],
)
def test_deep_grey_is_scaled(tmp_path, dtype, scale, suffix):
    Image.fromarray((PICTURE[..., 0] * float(scale)).astype(dtype)).save(path := tmp_path / f"a.{suffix}")
    assert error(path, PICTURE[..., [0, 0, 0]]) == 0


@pytest.mark.parametrize(
    ("image", "options", "shown"),
    [
        (Image.new("RGBA", (2, 2), (0, 100, 255, 51)), {}, [204, 224, 255]),
        (Image.new("LA", (2, 2), (0, 0)), {}, [255] * 3),
        (Image.new("P", (2, 2), (9, 9, 9)), {"transparency": 0}, [255] * 3),
        (Image.new("RGB", (2, 2), (1, 2, 3)), {"transparency": (1, 2, 3)}, [255] * 3),
        (Image.new("I;16", (2, 2), 700), {"transparency": 700}, [255] * 3),
    ],
)
def test_transparency_lies_on_white(tmp_path, image, options, shown):
    image.save(tmp_path / "a.png", **options)
    assert read_image(tmp_path / "a.png")[0, 0].tolist() == shown


def test_one_error_names_every_broken_file(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "good.jpg")
    Image.fromarray(np.full((2, 2), np.nan, np.float32)).save(tmp_path / "heights.tiff")
    Image.fromarray(PICTURE).save(tmp_path / "postscript.jpg", format="EPS")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:-60])
    (tmp_path / "empty.png").touch()
    (tmp_path / "link.png").symlink_to("gone")
    with pytest.raises(ValueError, match="5 pictures") as caught:
        load_data((list_images(tmp_path), [0, 1] * 3))
    named = [path.name for path in list_images(tmp_path) if str(path) in str(caught.value)]
    assert named == ["cut.jpg", "empty.png", "heights.tiff", "link.png", "postscript.jpg"]


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(ValueError, match=r"a\.png.*exceeds limit of 178956970 pixels"):
        read_image(path)


def test_listing_passes_over_clutter(tmp_path):
    wanted = ["A.JPG", "b/c.webp", "café 猫.jfif"]
    for name in [*wanted, "._A.JPG", ".ipynb_checkpoints/a.png", "__MACOSX/a.png", "Thumbs.db", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / name for name in wanted]


def test_pictures_as_people_save_them(real_data):
    root = real_data("user-images")
    listed = {path.name for path in list_images(root / "files")}
    for name, case in json.loads((root / "manifest.json").read_text()).items():
        assert (name in listed) == (case["expect"] != "skip")
        if case["expect"] == "image":
            assert (
                error(root / "files" / name, np.load(root / "expected" / f"{name}.npy")) <= case["mean_error_at_most"]
            )
        elif case["expect"] == "error":
            with pytest.raises(ValueError, match=name):
                read_image(root / "files" / name)


def test_heic_is_read_with_its_extra_and_named_without_it(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(PICTURE)).save(
        path := tmp_path / "a.HEIC", quality=95
    )
    assert error(path, PICTURE) < 4
    monkeypatch.setattr(reading, "known_formats", lambda: reading.FORMATS)
    with pytest.raises(ValueError, match=r"automl-gym\[heic\]"):
        read_image(path)
