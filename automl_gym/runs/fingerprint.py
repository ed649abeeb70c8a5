"""Telling whether a user's code has been edited."""

import ast
import dis
import functools
import importlib.util
import inspect
import site
import sysconfig
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import xxhash

INSTALLED = [
    Path(folder).resolve()
    for folder in (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
] + [Path(__file__).resolve().parents[1]]


def fingerprint_code(plugin: Any) -> str:
    """A digest of a function, a class or an object's class, and of all the user's code and constants that it names.

    Comments, layout, the rest of its file and installed libraries do not count. Nor does state that changes as it runs.
    """
    return xxhash.xxh3_64_hexdigest("\n".join(describe(plugin, set())).encode())


def describe(value: Any, seen: set[int]) -> Iterator[str]:
    if value is None or isinstance(value, str | bytes | int | float | Path):
        yield repr(value)
    elif isinstance(value, tuple):
        for item in value:
            yield from describe(item, seen)
    elif isinstance(value, dict) and not seen:  # the plug-in itself, such as operations by name
        yield from describe(tuple(value.items()), seen)
    elif isinstance(value, functools.partial):
        yield from describe((value.func, value.args, *sorted(value.keywords.items())), seen)
    elif isinstance(value, MethodType):
        yield from describe((value.__func__, value.__self__), seen)
    elif isinstance(value, property):
        yield from describe(value.fget, seen)
    elif isinstance(value, ModuleType):
        yield from describe_module(value.__name__, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, type):
            yield from describe_class(value, seen)
        elif isinstance(value, FunctionType):
            yield from describe_function(value, seen)
        else:
            yield from describe_object(value, seen)
        yield from describe(inspect.getattr_static(value, "__wrapped__", None) and value.__wrapped__, seen)


def describe_object(value: Any, seen: set[int]) -> Iterator[str]:
    """Its class, the attributes that are named as its constructor's arguments, and a torch module's layers."""
    yield from describe(type(value), seen)
    attributes = getattr(value, "__dict__", {})
    if isinstance(constructor := type(value).__init__, FunctionType) and is_users_class(type(value)):
        names = inspect.signature(constructor, annotation_format=Format.STRING).parameters
        yield from describe(tuple(attributes.get(name) for name in names), seen)
    if "_modules" in attributes:
        yield from describe((value.extra_repr(), *value.children()), seen)


def describe_class(kind: type, seen: set[int]) -> Iterator[str]:
    yield kind.__name__
    if is_users_class(kind):
        yield from describe(kind.__bases__, seen)
        yield source_of(kind) or ""
        for member in vars(kind).values():
            if isinstance(member, FunctionType | staticmethod | classmethod | property | type):
                yield from describe(member, seen)


def describe_function(function: FunctionType, seen: set[int]) -> Iterator[str]:
    code = function.__code__
    if not is_users(code.co_filename):
        yield function.__name__
        return
    steps = list(instructions(code))
    yield source_of(code) or repr([(step.opname, step.argval) for step in steps])
    yield from describe((function.__defaults__, *(function.__kwdefaults__ or {}).values()), seen)
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if name not in assigned:
            with suppress(ValueError):  # the cell is still empty
                yield from describe(cell.cell_contents, seen)
    for name in dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL"):
        if name in function.__globals__:
            yield from assignments(code.co_filename, name)
            yield from () if name in assigned else describe(function.__globals__[name], seen)
    for step in steps:
        if step.opname == "IMPORT_NAME":
            yield from describe_module(step.argval, seen)


def describe_module(name: str, seen: set[int]) -> Iterator[str]:
    """All of a user's module, and of those that it imports."""
    try:
        spec = importlib.util.find_spec(name.partition(".")[0])
        spec = importlib.util.find_spec(name) if spec and is_users(spec.origin or name) else None
    except ImportError, ValueError:
        return
    if spec is None or not (spec.origin or "").endswith(".py") or hash(name) in seen:
        return
    seen.add(hash(name))
    tree = ast.parse(Path(spec.origin or "").read_bytes())
    yield ast.unparse(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from describe_module(alias.name, seen)
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), spec.parent)
            for imported in (parent, *(f"{parent}.{alias.name}" for alias in node.names)):
                yield from describe_module(imported, seen)


def is_users_class(kind: type) -> bool:
    module = inspect.getmodule(kind)
    return module is None or module.__name__ == "__main__" or is_users(getattr(module, "__file__", None))


def is_users(file: str | None) -> bool:
    if file is None or file in ("built-in", "frozen") or file.startswith("<frozen"):
        return False
    return not any(map(Path(file).resolve().is_relative_to, INSTALLED))


def source_of(code: type | CodeType) -> str | None:
    """Without comments. A lambda has none of its own, as it shares its line with other code."""
    with suppress(OSError, TypeError, SyntaxError):
        if getattr(code, "co_name", None) != "<lambda>":
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
    return None


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from instructions(step.argval) if isinstance(step.argval, CodeType) else [step]


def assignments(file: str, name: str) -> Iterator[str]:
    """The statements that give a global its first value. A list or a dict may hold another by now."""
    with suppress(OSError, SyntaxError):
        for statement in ast.parse(Path(file).read_bytes()).body:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and any(
                isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
                for node in ast.walk(statement)
            ):
                yield ast.unparse(statement)
