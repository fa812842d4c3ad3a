"""Imports run one way, including those inside functions and under TYPE_CHECKING."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Within each package, a child may import only children of later layers. Children that share a
# layer do not import each other. Unlisted children stand above all layers.
LAYERS = {
    "gausslib": [{"_core", "_kernels"}, {"_linalg"}, {"_validation"}],
    "gausslib.proof": [{"printing", "numeric", "exact", "domain"}, {"language"}],
    "gausslib.proof.exact": [{"expansion"}, {"algebra"}, {"tensor"}],
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("gausslib/**/*.py"))
}


def find_imports(path):
    """Yield the name of each module of the package that the file at `path` imports."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield from [name for name in [f"{base}.{alias.name}", base] if name in MODULES][:1]


IMPORTS = {module: set(find_imports(path)) for module, path in MODULES.items()}
EDGES = [(module, imported) for module in IMPORTS for imported in IMPORTS[module]]


def get_child(package, module):
    return module.removeprefix(f"{package}.").partition(".")[0]


@pytest.mark.parametrize("package", LAYERS)
def test_layers_import_only_later_layers(package):
    depths = {child: depth for depth, layer in enumerate(LAYERS[package]) for child in layer}
    assert all(f"{package}.{child}" in MODULES for child in depths)
    for module, imported in EDGES:
        source, target = get_child(package, module), get_child(package, imported)
        if source in depths and imported.startswith(package) and source != target:
            assert depths.get(target, -1) > depths[source], f"{module} imports {imported}"


def test_checker_and_numerics_do_not_import_each_other():
    for module, imported in EDGES:
        assert module.startswith("gausslib.proof") == imported.startswith("gausslib.proof")


def test_normal_forms_do_not_import_the_language():
    for module, imported in EDGES:
        if module.startswith("gausslib.proof.exact.tensor"):
            assert imported.startswith("gausslib.proof.exact.tensor"), module


def test_imports_have_no_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(MODULES)
