import stat

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageSequence, PngImagePlugin
from skimage.data import astronaut

from automl_gym.cli import main
from automl_gym.data import read_image
from automl_gym.sr import Upscaler, enlarging

PHOTO = astronaut()[60:84, 200:232]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
Tag = ExifTags.Base


@pytest.fixture
def upscale(tmp_path, monkeypatch, capsys):
    """Runs the command in tmp_path. Returns its error message, or None."""
    monkeypatch.chdir(tmp_path)

    def upscale(words):
        failed = main(["upscale", "--model", "fast", "--device", "cpu", *words.split()])
        return capsys.readouterr().err if failed else None

    return upscale


def distance(large, small, white=255):
    """Between a result, shrunk again, and its source, in levels of 255."""
    large, small = np.atleast_3d(large), np.atleast_3d(small)
    shrunk = large.reshape(len(small), 2, small.shape[1], 2, small.shape[2]).mean(axis=(1, 3))
    return np.abs(shrunk - small).mean() * 255 / white


def test_a_white_logo_keeps_its_transparency_and_gets_no_fringe(upscale):
    logo = np.zeros((300, 20, 4), np.uint8)
    logo[5:280, 5:15] = 255
    Image.fromarray(logo).save("a.png")
    assert upscale("a.png") is None
    large = np.asarray(Image.open("a-x2.png"))
    assert (large[:, :8, 3].max(), large[12:558, 12:28, 3].min()) == (0, 255)
    assert large[large[..., 3] > 0, :3].min() > 250
    assert "JPEG cannot keep its transparency" in upscale("a.png --out b.jpg")


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("channels", "white"), [(1, 1023), (3, 65535), (4, 65535)])
def test_16_bits_stay_16_bits(upscale, tmp_path, suffix, channels, white):
    samples = (np.dstack([PHOTO, PHOTO[..., 0] // 2 + 99])[..., :channels] * (white / 255)).astype(np.uint16).squeeze()
    tifffile.imwrite("a.tif", samples, iccprofile=PROFILE, resolution=(300, 300), extrasamples=[2] * (channels == 4))
    assert upscale(f"a.tif --format {suffix}") is None
    large = imagecodecs.imread(f"a-x2.{suffix}")
    assert (large.dtype, len(np.unique(large)) > 500) == (np.uint16, True)
    assert distance(large, samples, white) < 3
    with Image.open(f"a-x2.{suffix}") as image:
        assert (image.info["icc_profile"], round(image.info["dpi"][0])) == (PROFILE, 300)


@pytest.mark.parametrize(
    ("mode", "suffix", "written"), [("L", "jpg", "png"), ("CMYK", "jpg", "tif"), ("F", "tif", "tif")]
)
def test_the_colour_mode_and_its_profile_are_kept(upscale, mode, suffix, written):
    Image.fromarray(PHOTO).convert(mode).save(
        f"a.{suffix}", icc_profile=PROFILE, **{"quality": 100} if mode != "F" else {}
    )
    assert upscale(f"a.{suffix}") is None
    with Image.open(f"a-x2.{written}") as large, Image.open(f"a.{suffix}") as small:
        assert (large.mode, large.info["icc_profile"]) == (mode, PROFILE)
        assert distance(large, small) < 3


@pytest.mark.parametrize("source", ["jpg", "tif"])
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_exif_and_resolution_are_kept_and_the_picture_is_upright(upscale, source, suffix):
    exif = Image.Exif()
    exif.update({Tag.Orientation: 6, Tag.Artist: "A. Painter", Tag.ExifOffset: {Tag.DateTimeOriginal: "2020:01:02"}})
    Image.fromarray(np.rot90(PHOTO)).save(f"a.{source}", exif=exif.tobytes(), dpi=(300, 300))
    assert upscale(f"a.{source} --out b.{suffix}") is None
    assert distance(read_image(f"b.{suffix}"), PHOTO) < 6
    with Image.open(f"b.{suffix}") as large:
        kept = large.getexif()
        assert (kept[Tag.Artist], kept.get_ifd(Tag.ExifOffset)[Tag.DateTimeOriginal]) == ("A. Painter", "2020:01:02")
        assert round(kept.get(Tag.XResolution) or large.info["dpi"][0]) == 300


def test_a_pngs_text_and_gamma_are_kept(upscale):
    (text := PngImagePlugin.PngInfo()).add_text("Author", "Zoë")
    text.add(b"gAMA", (50_000).to_bytes(4))
    Image.fromarray(PHOTO).save("a.png", pnginfo=text)
    assert upscale("a.png") is None
    assert Image.open("a-x2.png").info == {"Author": "Zoë", "gamma": 0.5}


def test_every_page_is_enlarged(upscale):
    pages = [PHOTO, PHOTO[:10, :, 0]]
    Image.fromarray(pages[0]).save("a.tif", save_all=True, append_images=[Image.fromarray(pages[1])])
    assert "PNG cannot keep its pages" in upscale("a.tif --out b.png")
    assert upscale("a.tif") is None
    assert max(map(distance, map(np.array, ImageSequence.Iterator(Image.open("a-x2.tif"))), pages, strict=True)) < 3
    assert Image.open("a-x2.tif").n_frames == 2


@pytest.mark.parametrize(("suffix", "loop"), [("png", 3), ("gif", 2), ("webp", 3)])
def test_every_frame_is_enlarged_and_keeps_its_time(upscale, suffix, loop):
    first, second = Image.fromarray(PHOTO), Image.fromarray(~PHOTO)
    first.save("a.gif", save_all=True, append_images=[second], duration=[50, 200], loop=2)
    assert upscale(f"a.gif --format {suffix}") is None
    with Image.open(f"a-x2.{suffix}") as large:
        assert large.info["loop"] == loop
        for frame, small, duration in zip(ImageSequence.Iterator(large), (first, second), (50, 200), strict=True):
            assert distance(frame.convert("RGB"), small) < 8
            assert frame.info["duration"] == duration


def test_what_cannot_be_kept_is_refused_before_any_work(upscale, tmp_path, monkeypatch):
    monkeypatch.setattr(Upscaler, "tiles", None)
    Image.new("RGB", (9000, 1)).save("wide.png")
    (tmp_path / "deep.ppm").write_bytes(b"P6 1 1 65535\n" + bytes(6))
    assert "WEBP's limit is 16,383" in upscale("wide.png --out a.webp")
    assert "over 8 bits cannot be kept" in upscale("deep.ppm")
    assert "must end in" in upscale("wide.png --out a.txt")
    monkeypatch.setattr(enlarging, "MAX_OUTPUT_PIXELS", 30_000)
    assert "limit" in upscale("wide.png")


def test_no_file_is_replaced_unasked_and_a_replaced_one_stays_private(upscale, tmp_path):
    Image.fromarray(PHOTO).save("a.png")
    assert "exists" in upscale("a.png --out missing/../a.png")
    assert np.array_equal(read_image("a.png"), PHOTO)
    (tmp_path / "b.png").touch(0o600)
    assert upscale("a.png --out b.png --overwrite") is None
    assert stat.S_IMODE((tmp_path / "b.png").stat().st_mode) == 0o600


@pytest.mark.parametrize("out", ["photos", "photos/large", "large"])
def test_a_folder_is_enlarged_past_a_bad_file_and_its_results_are_no_input(upscale, tmp_path, out):
    (tmp_path / "photos" / "more").mkdir(parents=True)
    (tmp_path / "photos" / "0.png").write_text("broken")
    for name in ("a.png", "a.jpg", "more/b.png"):
        Image.fromarray(PHOTO).save(f"photos/{name}")
    for _ in range(2):
        assert "1 of 4 pictures were not enlarged:\n  photos/0.png" in upscale(
            f"photos --scale 3 --out {out} --overwrite"
        )
    written = {path.relative_to(tmp_path / out).as_posix() for path in tmp_path.rglob("*-x3*")}
    assert written == {"a.png-x3.png", "a.jpg-x3.png", "more/b-x3.png"}
    assert read_image(f"{out}/more/b-x3.png").shape == (72, 96, 3)


@pytest.mark.parametrize(
    ("name", "options", "words", "compressed"),
    [
        ("a.png", {}, "", False),
        ("a.jpg", {"quality": 75}, "", True),
        ("a.jpg", {"quality": 100, "subsampling": 0}, "", False),
        ("a.webp", {"quality": 60}, "", True),
        ("a.webp", {"lossless": True}, "", False),
        ("a.png", {}, "--compressed True", True),
    ],
)
def test_a_compressed_file_gets_the_model_that_was_trained_for_it(upscale, name, options, words, compressed):
    Image.fromarray(PHOTO).save(name, **options)
    assert upscale(f"{name} {words}") is None
    assert np.array_equal(
        read_image("a-x2.png"), Upscaler.load("fast", compressed=compressed).upscale(read_image(name))
    )


def test_options_that_a_model_of_your_own_cannot_follow_are_refused(upscale):
    Upscaler.load("fast").save("mine.safetensors")
    Image.fromarray(PHOTO).save("a.jpg")
    assert "trained to enlarge 2 times" in upscale("a.jpg --model mine.safetensors --scale 4")
    assert "compressed chooses" in upscale("a.jpg --model mine.safetensors --compressed True")
    assert upscale("a.jpg --model mine.safetensors") is None
