"""Writes docs/reference/ from the docstrings of every public name. It imports none of them."""

import ast
import functools
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "docs/reference"
HEADER = "<!-- `make reference` writes this page from the docstrings. -->"
LONGEST_LINE = 110


class Module(NamedTuple):
    package: str
    lines: list[str]
    tree: ast.Module


class Definition(NamedTuple):
    module: Module
    node: ast.stmt
    following: ast.stmt | None  # which may be a constant's or a field's docstring


@functools.cache
def read_module(name: str) -> Module | None:
    path = ROOT / name.replace(".", "/")
    for file in (path / "__init__.pyi", path / "__init__.py", path.with_suffix(".py")):
        if file.is_file():
            text = file.read_text(encoding="utf-8")
            return Module(
                name if file.stem == "__init__" else name.rpartition(".")[0], text.split("\n"), ast.parse(text)
            )
    return None


def definitions(module: Module, body: list[ast.stmt]) -> dict[str, Definition]:
    found = {}
    for node, following in zip(body, [*body[1:], None], strict=False):
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node)
        for part in getattr(target, "elts", [target]):
            if name := getattr(part, "name", None) or getattr(part, "id", None):
                found.setdefault(name, Definition(module, node, following))
    return found


def imports(module: Module) -> dict[str, tuple[str, str]]:
    """The module and the name that each imported name comes from."""
    return {
        alias.asname or alias.name: (
            importlib.util.resolve_name("." * node.level + (node.module or ""), module.package),
            alias.name,
        )
        for node in ast.walk(module.tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


def find(module: Module | None, name: str) -> Definition | None:
    """Follows imports to where the name is defined. None for another library's."""
    if module is None:
        return None
    if name in (own := definitions(module, module.tree.body)):
        return own[name]
    source, original = imports(module).get(name, ("", ""))
    return find(read_module(source), original) if source.startswith("automl_gym") else None


def exports(module: Module) -> list[str]:
    own = definitions(module, module.tree.body)
    if "__all__" in own:
        return ast.literal_eval(own["__all__"].node.value)
    return [name for name in [*imports(module), *own] if name[0] != "_"]


def members(kind: Definition) -> dict[str, Definition]:
    """With those that it inherits from our own classes."""
    inherited = {}
    for base in reversed(kind.node.bases):
        if (parent := find(kind.module, ast.unparse(base))) and isinstance(parent.node, ast.ClassDef):
            inherited |= members(parent)
    return inherited | definitions(kind.module, kind.node.body)


def signature(name: str, function: ast.FunctionDef) -> str:
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(function.args))
    returns = "" if function.returns is None or function.name == "__init__" else f" -> {ast.unparse(function.returns)}"
    return f"{name}({arguments}){returns}"


def code_block(code: str) -> str:
    if len(code) > LONGEST_LINE:
        code = re.sub(r", (?=\*|\w+: )", ",\n    ", code).replace("(", "(\n    ", 1)
    return f"```py\n{code}\n```"


def prose(docstring: str) -> str:
    """Indented lines, such as a list of arguments or an example, keep their layout."""
    parts = docstring.split("\n\n")
    return "\n\n".join(
        f"```text\n{part}\n```" if re.search(r"^ ", part, re.MULTILINE) else escaped(part) for part in parts
    )


def escaped(text: str) -> str:
    """Outside code, Markdown would take `<i>` for a tag and `*` for emphasis."""
    return re.sub(r"`[^`]*`|([<*])", lambda match: f"\\{match[1]}" if match[1] else match[0], text)


def explanation(definition: Definition) -> str:
    """A docstring, or the comment at the end of a field's line."""
    module, node, following = definition
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return ast.get_docstring(node) or ""
    if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
        return " ".join(str(following.value.value).split())
    comment = module.lines[node.lineno - 1].partition("  # ")[2]
    return "" if comment.startswith(("noqa", "type:")) else comment


def member_line(name: str, member: Definition) -> str:
    node = member.node
    if not isinstance(node, ast.FunctionDef):
        heading = code if len(code := ast.unparse(node)) <= LONGEST_LINE else name
    elif any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        heading = f"{name}: {ast.unparse(node.returns)}"
    else:
        heading = signature(name, node)
    text = prose(explanation(member)).replace("\n", "\n  ").replace("\n  \n", "\n\n")
    return f"- `{heading}`" + (f"<br>\n  {text}" if text else "")


def entry(name: str, definition: Definition) -> Iterator[str]:
    node = definition.node
    parts = members(definition) if isinstance(node, ast.ClassDef) else {}
    yield f"## {name}"
    if isinstance(node, ast.FunctionDef):
        yield code_block(signature(name, node))
    elif "__init__" in parts:
        yield code_block(signature(name, parts["__init__"].node))
    elif not isinstance(node, ast.ClassDef):
        yield code_block(code if len(code := ast.unparse(node)) <= LONGEST_LINE else f"{name} = ...")
    yield prose(explanation(definition))
    yield "\n".join(member_line(*member) for member in parts.items() if member[0][0] != "_" or member[0] == "__call__")


def public_names() -> dict[str, set[str]]:
    """By module: what each package exports, and whatever else the manual or an example imports."""
    packages = (".".join(file.parent.relative_to(ROOT).parts) for file in (ROOT / "automl_gym").rglob("__init__.py"))
    names = {package: set(exports(read_module(package))) for package in packages}
    for file in [*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]:
        for module, imported in re.findall(r"from (automl_gym[\w.]*) import ([\w, ]+)", file.read_text("utf-8")):
            names.setdefault(module, set()).update(imported.split(", "))
    return names


def pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    written, index = {}, []
    for title, public in sorted(public_names().items()):
        module = read_module(title)
        if names := sorted(sorted(name for name in public if find(module, name)), key=str.lower):
            entries = (part for name in names for part in entry(name, find(module, name)))
            written[f"{title}.md"] = "\n\n".join(filter(None, [HEADER, f"# {title}", *entries])) + "\n"
            index.append(f"| [`{title}`]({title}.md) | {', '.join(names)} |")
    table = "\n".join(["| Module | Names |", "|---|---|", *index])
    opening = "Every public name, by the module that it is imported from."
    return written | {"README.md": f"{HEADER}\n\n# Reference\n\n{opening}\n\n{table}\n"}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for page in FOLDER.glob("*.md"):
        page.unlink()
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
