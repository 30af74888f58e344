"""The Python API, from signatures and docstrings as the source has them."""

import ast
import inspect
import pkgutil
from collections.abc import Iterator
from itertools import zip_longest

import galahad
from scripts.reference.markdown import entry, first_sentence

SECTIONS = {
    "Functions and classes": [
        f"galahad.{name}" for name in sorted(galahad.__all__, key=lambda n: (n != "evaluate", n))
    ]
    + ["galahad.config.compose.compose", "galahad.records.run.open_run"],
    "What they return and raise": [
        "galahad.api.auditing.AuditFindings",
        "galahad.api.environment.LiberoEnv",
        "galahad.api.reproducing.Reproduction",
        "galahad.api.selecting.Winner",
        "galahad.diagnosis.result.Diagnosis",
        "galahad.policies.loaded.LoadedPolicy",
        "galahad.errors.GalahadError",
        "galahad.errors.FatalError",
        "galahad.errors.InputError",
        "galahad.api.endings.RunStopped",
    ],
    "What a policy receives and returns": [
        "galahad.sim.observation.Observation",
        "galahad.policies.base.Swap",
        "galahad.policies.base.Refutation",
        "galahad.policies.base.Finish",
        "galahad.policies.base.Serving",
        "galahad.policies.base.Belief",
        "galahad.policies.base.EpisodeReport",
        "galahad.records.schema.PolicyTraits",
    ],
}
POLICY_PROTOCOLS = [
    "galahad.policies.base.Policy",
    "galahad.policies.adapting.ActsInBatches",
    "galahad.policies.base.QueuesActions",
    "galahad.policies.base.Prepares",
    "galahad.policies.base.HasSlots",
    "galahad.policies.base.DeclaresBelief",
    "galahad.policies.base.Reports",
]
LEFT_OUT = {
    "LoadedPolicy": ("env_query", "driver", "reset", "notify", "in_run", "check"),
    "LiberoEnv": ("render", "close"),
    "Diagnosis": ("findings", "entries", "scene_names", "env_keys", "queries", "budget", "record"),
}


def parts() -> Iterator[str]:
    yield "## Python API"
    yield (
        "Each name is written with the module to import it from. Python's `help` gives its types\n"
        "and whole docstring."
    )
    for title, paths in SECTIONS.items():
        yield f"### {title}"
        yield "\n".join(line for path in paths for line in _describe(path))
    yield "### A policy's methods"
    yield "A policy needs `act` or `act_batch`. The other methods are optional."
    yield "\n".join(entry(*each) for path in POLICY_PROTOCOLS for each in _members(_source(path)))


def _source(path: str) -> ast.FunctionDef | ast.ClassDef:
    module, _, name = path.rpartition(".")
    (node,) = ast.parse(inspect.getsource(pkgutil.resolve_name(f"{module}:{name}"))).body
    assert isinstance(node, ast.FunctionDef | ast.ClassDef)
    return node


def _describe(path: str) -> Iterator[str]:
    node = _source(path)
    if isinstance(node, ast.FunctionDef):
        yield entry(_signature(path, node), _summary(node))
        return
    # Users build only the exported classes by their constructors.
    name = _signature(path, _init(node)[0]) if node.name in galahad.__all__ else f"`{path}`"
    yield entry(name, _summary(node))
    yield from (entry(*each, indent="    ") for each in _members(node))


def _members(node: ast.FunctionDef | ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Fields and properties, and whatever else has a docstring."""
    body = [*node.body, *(line for each in _init(node) for line in each.body)]
    for each, below in zip_longest(body, body[1:]):
        if isinstance(each, ast.FunctionDef):
            name, meaning = each.name, _summary(each)
            is_field = any("property" in ast.unparse(one) for one in each.decorator_list)
            shown = f"`{name}`" if is_field else _signature(name, each)
        elif isinstance(each, ast.Assign | ast.AnnAssign):
            target = each.targets[0] if isinstance(each, ast.Assign) else each.target
            name = ast.unparse(target).removeprefix("self.")
            is_explained = isinstance(below, ast.Expr) and isinstance(below.value, ast.Constant)
            meaning = below.value.value if is_explained else ""
            is_field = isinstance(each, ast.AnnAssign) and each in node.body
            is_default = is_field and isinstance(each.value, ast.Constant)
            shown = f"`{name}={ast.unparse(each.value)}`" if is_default else f"`{name}`"
        else:
            continue
        if (is_field or meaning) and name[0] != "_" and name not in LEFT_OUT.get(node.name, ()):
            yield shown, meaning


def _init(node: ast.FunctionDef | ast.ClassDef) -> list[ast.FunctionDef]:
    methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
    return [each for each in methods if each.name == "__init__"]


def _signature(name: str, node: ast.FunctionDef) -> str:
    """With names and defaults, and no types."""
    for each in ast.walk(node.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    return f"`{name}({ast.unparse(node.args).removeprefix('self').removeprefix(', ')})`"


def _summary(node: ast.FunctionDef | ast.ClassDef) -> str:
    return first_sentence(ast.get_docstring(node) or "")
