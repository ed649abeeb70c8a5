import re
from pathlib import Path

import pytest

from docs import write_reference

ROOT = Path(__file__).parent.parent
PAGES = {str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)))
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(code_of(page), 1):
        exec(compile(block, f"{page}, block {number}", "exec"), namespace)


def test_links_lead_somewhere():
    links = [
        (page, path.parent / target)
        for page, path in PAGES.items()
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", path.read_text(encoding="utf-8"))
    ]
    assert links
    assert [(page, target.name) for page, target in links if not target.exists()] == []


def test_the_reference_is_that_of_todays_docstrings():
    stored = {page.name: page.read_text(encoding="utf-8") for page in write_reference.FOLDER.glob("*.md")}
    fresh = write_reference.pages()
    stale = sorted(name for name in stored | fresh if stored.get(name) != fresh.get(name))
    assert not stale, "run `make reference`"
    assert "`augmented_loss" in fresh["automl_gym.envs.patch_aug.md"]  # a field of Feedback
