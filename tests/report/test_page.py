import base64
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from automl_gym.report import Page

NAME = '<b>&"$^$'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_and_pictures_are_inside_the_page(tmp_path):
    picture = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    page = Page(NAME, NAME)
    page.headline({NAME: NAME})
    page.section(NAME, NAME)
    page.note(NAME)
    page.table([NAME], [[NAME]], NAME)
    page.settings({NAME: NAME}, NAME)
    with page.chart(NAME) as axes:
        axes.set_title(NAME)
    page.pictures([(picture, NAME)], NAME)
    page.text("a file name that is not Unicode: \udcff")
    parsed = Parsed(page.save(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert parsed.texts.count(NAME) == 17
    assert not {"b", "script", "link", "a"} & {tag for tag, _ in parsed.tags}
    images = [attributes for tag, attributes in parsed.tags if tag == "img"]
    assert [image["alt"] for image in images] == [NAME, NAME]
    stored = base64.b64decode(images[1]["src"].removeprefix("data:image/png;base64,"))
    assert np.array_equal(Image.open(io.BytesIO(stored)), picture)


def test_log_axes_are_labelled_in_plain_text():
    with Page("Chart").chart() as axes:
        axes.loglog([1, 100], [2, 8])
    labels = {label.get_text() for label in axes.get_xticklabels() + axes.get_yticklabels(minor=True)}
    assert {"10", "100", "4"} <= labels


def test_numbers_are_formatted():
    page = Page("Numbers")
    page.table(["a"], [[np.int64(25001)], [37.12345], [5.544e9], [None], [True]])
    assert {"25,001", "37.12", "5,544,000,000", "–", "yes"} <= set(Parsed(page.html()).texts)


def test_a_channels_first_picture_is_refused():
    with pytest.raises(ValueError, match="uint8"):
        Page("Pictures").pictures([(np.zeros((3, 8, 8), np.uint8), "")])
