"""The Python API, from signatures and docstrings as the source has them."""

import ast
import inspect
import pkgutil
from collections.abc import Iterator
from itertools import zip_longest

import galahad
from scripts.reference.markdown import fenced, prose, table

LINE_WIDTH = 88
MORE = {
    "What the functions return and raise": [
        "galahad.api.auditing.AuditFindings",
        "galahad.api.environment.LiberoEnv",
        "galahad.api.reproducing.Reproduction",
        "galahad.api.selecting.Winner",
        "galahad.diagnosis.result.Diagnosis",
        "galahad.policies.loaded.LoadedPolicy",
        "galahad.errors.GalahadError",
        "galahad.errors.InputError",
        "galahad.errors.FatalError",
        "galahad.api.endings.RunStopped",
    ],
    "What a policy implements and receives": [
        "galahad.policies.base.Policy",
        "galahad.sim.observation.Observation",
        "galahad.policies.base.Swap",
        "galahad.policies.base.Finish",
        "galahad.records.schema.PolicyTraits",
    ],
}


def parts() -> Iterator[str]:
    yield "# Python API"
    yield "[Evaluate from Python](python.md) shows how to use these."
    exported = sorted(galahad.__all__, key=lambda name: (name != "evaluate", name))
    sections = {"What `import galahad` gives": [f"galahad.{name}" for name in exported]} | MORE
    for title, paths in sections.items():
        yield f"## {title}"
        for path in paths:
            yield from _describe(path)


def _describe(path: str) -> Iterator[str]:
    module, _, name = path.rpartition(".")
    (node,) = ast.parse(inspect.getsource(pkgutil.resolve_name(f"{module}:{name}"))).body
    yield f"### {name}"
    if isinstance(node, ast.FunctionDef):
        yield from _function(path, node)
        return
    assert isinstance(node, ast.ClassDef)
    methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
    if module == "galahad":  # Users build only these themselves.
        yield fenced(_signature(path, methods["__init__"]), "text")
    else:
        bases = ", ".join(map(ast.unparse, node.bases))
        yield fenced(f"class {path}({bases})".removesuffix("()"), "text")
    yield prose(ast.get_docstring(node) or "")
    public = [each for each in methods.values() if not each.name.startswith("_")]
    rows = list(_attributes([*node.body, *getattr(methods.get("__init__"), "body", [])]))
    rows += [
        (f"`{each.name}`", _type(each.returns), ast.get_docstring(each) or "")
        for each in public
        if _is_property(each)
    ]
    yield table(("attribute", "type", "meaning"), rows)
    for method in public:  # One with no docstring is not meant for users.
        if not _is_property(method) and ast.get_docstring(method):
            yield f"#### {name}.{method.name}"
            yield from _function(method.name, method)


def _function(name: str, node: ast.FunctionDef) -> Iterator[str]:
    yield fenced(_signature(name, node), "text")
    yield prose(ast.get_docstring(node) or "")


def _signature(name: str, node: ast.FunctionDef) -> str:
    whole = ast.unparse(node.args).removeprefix("self").removeprefix(", ").replace("=", " = ")
    returns = f" -> {_plain(node.returns)}" if node.returns and node.name != "__init__" else ""
    if len(line := f"{name}({whole}){returns}") <= LINE_WIDTH:
        return line
    arguments: list[str] = []
    for piece in whole.split(", "):
        if arguments and arguments[-1].count("[") > arguments[-1].count("]"):
            piece = f"{arguments.pop()}, {piece}"
        arguments.append(piece)
    return "\n".join([f"{name}(", *(f"    {each}," for each in arguments), f"){returns}"])


def _attributes(body: list[ast.stmt]) -> Iterator[tuple[str, str, str]]:
    """Annotated fields, and what `__init__` sets and explains with a string below it."""
    for node, below in zip_longest(body, body[1:]):
        is_explained = isinstance(below, ast.Expr) and isinstance(below.value, ast.Constant)
        meaning = below.value.value if is_explained else ""
        if isinstance(node, ast.AnnAssign):
            default = f" Default: `{ast.unparse(node.value)}`." if node.value else ""
            yield f"`{ast.unparse(node.target)}`", _type(node.annotation), meaning + default
        elif isinstance(node, ast.Assign) and is_explained:
            yield f"`{ast.unparse(node.targets[0]).removeprefix('self.')}`", "", meaning


def _is_property(node: ast.FunctionDef) -> bool:
    return any(ast.unparse(each).endswith("property") for each in node.decorator_list)


def _type(annotation: ast.expr | None) -> str:
    """In a table, GitHub takes a bar for the end of a cell, even in code."""
    return (
        " or ".join(f"`{each}`" for each in _plain(annotation).split(" | ")) if annotation else ""
    )


def _plain(annotation: ast.expr) -> str:
    return ast.unparse(annotation).strip("'")
