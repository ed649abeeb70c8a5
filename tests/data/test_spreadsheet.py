import pytest

from automl_gym.data import load_data

PLAIN = "file,label\nphotos/é.png,cat\nphotos/2.png,café\nphotos/3.png,cat\n"


@pytest.fixture
def read(write_marked, listing):
    folder = write_marked("photos/é.png", "photos/2.png", "photos/3.png", "other/4.png", "more/4.png")

    def read(content, encoding="utf-8"):
        (folder / "labels.csv").write_bytes(content.encode(encoding))
        splits = load_data(folder / "labels.csv")
        return sorted(listing(splits.train) + listing(splits.test))

    return read


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (PLAIN, "utf-8"),
        (PLAIN.replace("\n", "\r\n"), "utf-8-sig"),
        ("sep=;\n" + PLAIN.replace(",", ";"), "cp1252"),
        (PLAIN.replace(",", "\t"), "utf-16"),
        (PLAIN.replace("\n", "\r").replace("/", "\\"), "utf-8"),
        (f"My pets,\n,\n{PLAIN},\nphotos/3.png,cat\n", "utf-8"),
        (PLAIN.partition("\n")[2], "utf-8"),
        (PLAIN.replace("photos/", "C:/Users/me/photos/"), "utf-8"),
        (',Class , Note,Image\n0, cat ,"a, b",é.png\n1,café,,2.PNG\n2,cat,,3.png\n', "utf-8"),
        ("id,breed\né,cat\n2,café\n3,cat\n", "utf-8"),
        (PLAIN + "photos/3.png,Cat\n", "utf-8"),
    ],
)
def test_every_way_of_saving_it_gives_the_same_set(read, content, encoding):
    assert read(content, encoding) == [(0, "cat"), (1, "café"), (2, "cat")]


def test_a_split_column_is_followed(write_marked, listing):
    folder = write_marked(*(f"{number}.png" for number in range(4)))
    (folder / "a.csv").write_text("file,split,label\n0.png,train,10\n1.png,train,9\n2.png,test,9\n3.png,val,10\n")
    splits = load_data(folder / "a.csv")
    assert splits.train.classes == ("9", "10")
    assert (listing(splits.test), listing(splits.held_out)) == ([(2, "9")], [(3, "10")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + "photos/4.png,cat", "line 5: 'photos/4.png' is not in"),
        (PLAIN + "4.png,cat", "line 5: '4.png' could be"),
        (PLAIN + "other/4.png,", "line 5: other/4.png has no label"),
        (PLAIN + "3.png,café", "line 5: 3.png has another label"),
        ("file,colour,kind\n2.png,red,cat", "which column .* holds the labels"),
        ("", "a row for each picture"),
    ],
)
def test_mistakes_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
