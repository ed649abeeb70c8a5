"""Folders with one subfolder of pictures for each class, with or without a level of splits."""

import re
from collections.abc import Sequence
from pathlib import Path

from .classes import folded
from .files import is_picture, visible_entries, walk_images
from .labelled import Found, LabelledPictures
from .settings import Layout

# The structure says which folders are splits. A word in the name then says which split each is.
ROLE_WORDS = {
    "train": re.compile(r"(?<![a-z])train"),
    "test": re.compile(r"(?<![a-z])test"),
    "val": re.compile(r"(?<![a-z])val(id|idate|idation)?(set|data)?(?![a-z])"),
}
USUAL_NAMES = {"train": ("train", "training"), "test": ("test", "testing"), "val": ("val", "valid", "validation")}


def find_in_folder(folder: Path, layout: Layout = "auto") -> Found:
    """Reads `<class>/`, `<split>/<class>/` or `<class>/<split>/`."""
    if layout == "auto":
        folder = unwrapped(folder)
    children = subfolders(folder)
    if layout == "auto" and (by_role := splits_within_classes(children)):
        return Found.of_splits({role: read_classes(folders, by_parent=True) for role, folders in by_role.items()})
    splits = named_splits(children) if layout == "plain" else structural_splits(children)
    if "train" in splits:
        others = [child for child in children if child not in splits.values()] if layout == "auto" else []
        notes = [f"Left out {child}, which is no split." for child in others if has_pictures(child)]
        train = required_classes(unwrapped(splits.pop("train")), notes)
    else:
        notes = loose_pictures(folder)
        train = read_classes([child for child in children if child not in splits.values()])
        refuse_empty(train, folder)
    scored = {role: read_split(unwrapped(split), notes) for role, split in splits.items()}
    if layout == "plain" and len(scored.get("test", ())):
        scored.pop("val", None)
    return Found.of_splits({"train": train, **scored}, notes)


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in visible_entries(folder) if entry.is_dir()]


def unwrapped(folder: Path) -> Path:
    """Unpacking an archive often gives `pets/pets/cat`."""
    children = subfolders(folder)
    wraps = len(children) == 1 and folded(children[0].name) == folded(folder.name) and subfolders(children[0])
    return children[0] if wraps else folder


def role_of(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return next((role for role, word in ROLE_WORDS.items() if word.search(words)), None)


def usual_splits(folders: Sequence[Path]) -> dict[str, Path]:
    """Those that have a split's usual name, in any case."""
    present = {folder.name.lower(): folder for folder in folders}
    return {role: present[name] for role, names in USUAL_NAMES.items() for name in names[::-1] if name in present}


def named_splits(folders: Sequence[Path]) -> dict[str, Path]:
    splits = usual_splits(folders)
    # In a folder of vehicles, train/ is a class like any other: it holds pictures and no folders.
    return splits if "train" in splits and subfolders(splits["train"]) else {}


def structural_splits(folders: Sequence[Path]) -> dict[str, Path]:
    """The splits among some folders, by role. Without a "train", the folders that are left are the classes.

    Splits are folders that hold folders of the same names as each other, or as the folders beside them.
    """
    folders = list(filter(has_pictures, folders))
    inside = {folder: names for folder in folders if (names := class_names(unwrapped(folder)))}
    known = named_splits(folders)
    names = {folded(folder.name) for folder in folders if not role_of(folder.name)}
    beside_classes = [folder for folder in inside if mostly_among(inside[folder], names - {folded(folder.name)})]
    if beside_classes and not known:
        return with_roles(beside_classes, {}, needs_train=False)
    # Compare with the likeliest training split: by its name, or else by having the most classes.
    likeliest = known.get("train") or max(
        inside, key=lambda f: (role_of(f.name) == "train", len(inside[f])), default=None
    )
    classes = inside.get(likeliest, set()) if likeliest else set()
    alike = [
        folder for folder in inside if mostly_among(inside[folder], classes) or mostly_among(classes, inside[folder])
    ]
    if len(known) == len(alike) == 1 and len(inside) == len(folders) > 2:
        return {}  # bus/, car/ and train/, each with kinds of its own
    # Classes may share the name of one subfolder, such as images/, or of several beside pictures of their own.
    split_like = [folder for folder in alike if role_of(folder.name) or not loose_pictures(folder)]
    if known or (len(classes) > 1 and len(split_like) > 1):
        return with_roles(alike, known, needs_train=True)
    refuse_flat_splits(folders)
    return {}


def has_pictures(folder: Path) -> bool:
    return any(walk_images(folder))


def class_names(folder: Path) -> set[str]:
    return {folded(child.name) for child in subfolders(folder) if has_pictures(child)}


def refuse_flat_splits(classes: Sequence[Path]) -> None:
    for role, folder in usual_splits(classes).items():
        if role != "train" and folder.name.lower() != "valid":  # which are likely names for a class
            raise ValueError(
                f"{folder} has the name of a split, but holds none of the class folders beside it. Sort its pictures "
                "into class folders or move it away; if it is a class, add --layout plain"
            )


def mostly_among(names: set[str], others: set[str]) -> bool:
    return 2 * len(names & others) >= len(names) > 0


def with_roles(alike: Sequence[Path], known: dict[str, Path], *, needs_train: bool) -> dict[str, Path]:
    """Adds the folders to the known splits. One whose name says nothing takes the only role that is left."""
    splits = usual_splits(alike) | known
    rest = [folder for folder in alike if folder not in splits.values()]
    for role in ROLE_WORDS.keys() - splits.keys():
        if len(named := [folder for folder in rest if role_of(folder.name) == role]) == 1:
            splits[role] = named[0]
    rest = [folder for folder in alike if folder not in splits.values()]
    open_roles = ["train"] if needs_train and "train" not in splits else []
    open_roles += ["test"] if splits.keys().isdisjoint({"test", "val"}) else []
    if len(rest) == len(open_roles) == 1 and role_of(rest[0].name) is None:
        return splits | {open_roles[0]: rest[0]}
    if (open_roles and rest and not known) or "train" in open_roles or (rest and not needs_train):
        raise ValueError(
            f"{', '.join(map(str, alike[:3]))} hold folders of the same names, as splits do, but it is not clear which "
            "is for training and which for testing. Name them train and test, or give them as --data and --test; "
            "if they are classes, add --layout plain"
        )
    return splits


def splits_within_classes(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """For `cat/train/`, `cat/test/`, `dog/train/` and so on, the folders of each role."""
    by_role: dict[str, list[Path]] = {}
    for folder in folders:
        children = subfolders(folder)
        splits = {role_of(child.name): child for child in children}
        if None in splits or "train" not in splits or len(splits) < len(children):
            if has_pictures(folder):
                return {}
            continue
        for role, child in splits.items():
            by_role.setdefault(str(role), []).append(child)
    return by_role if len(by_role) > 1 else {}


def required_classes(folder: Path, notes: list[str]) -> LabelledPictures:
    split = read_split(folder, notes)
    refuse_empty(split, folder)
    return split


def refuse_empty(split: LabelledPictures, folder: Path) -> None:
    if not len(split):
        raise ValueError(f"{folder} has no class folders with pictures, such as {folder / 'cat' / '001.jpg'}")


def read_split(folder: Path, notes: list[str]) -> LabelledPictures:
    notes += loose_pictures(folder)
    return read_classes(subfolders(folder))


def read_classes(folders: Sequence[Path], *, by_parent: bool = False) -> LabelledPictures:
    """Each folder that has pictures is a class, under its own name or its parent's."""
    named = {(folder.parent if by_parent else folder).name: folder for folder in folders}
    return LabelledPictures.of_files([(path, name) for name, folder in named.items() for path in walk_images(folder)])


def loose_pictures(folder: Path) -> list[str]:
    loose = sum(is_picture(entry.name) and not entry.is_dir() for entry in visible_entries(folder))
    return [f"Left out {loose:,} pictures in {folder} that are in no class folder."] if loose else []
