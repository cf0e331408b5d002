"""The README, the docs, the docstrings and the notebooks run, and the layers hold."""

import ast
import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import regress

ROOT = Path(__file__).parents[1]
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
MODULES = [module.name for module in pkgutil.walk_packages(regress.__path__, "regress.")]
LAYERS = [
    "arrays",
    "errors",
    "caching",
    "limits",
    "numerals",
    "formula",
    "data",
    "transforms",
    "design",
    "linalg",
    "report",
    "inference",
    "models",
    "selection",
    "datasets",
    "__init__",
    "__main__",
]


def passes(tests):
    runner = doctest.DocTestRunner(optionflags=FLAGS)
    return all(not runner.run(test).failed for test in tests)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    examples = re.sub("\n+", "\n", "".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL)))
    assert passes([doctest.DocTestParser().get_doctest(examples, {}, page.name, None, 0)])
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.filterwarnings("ignore:More than 20 figures")
def test_docstrings(houses, tmp_path):
    names = {name: getattr(regress, name) for name in regress.__all__}
    names |= {
        "houses": houses,
        "fit": regress.lm("price ~ livingArea + heating", houses),
        "folder": tmp_path,
    }
    finder = doctest.DocTestFinder()
    tests = [
        test for name in MODULES for test in finder.find(importlib.import_module(name), globs=names)
    ]
    assert [test.name for test in tests if not passes([test])] == []


@pytest.mark.parametrize("name", [name for name in regress.__all__ if name != "datasets"])
def test_every_public_name_has_an_example(name):
    assert ">>>" in getattr(regress, name).__doc__


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebooks(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)


def imports_of(path):
    """What a module imports when it runs, whether at the top or on use."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    for_typing = [
        n for n in tree.body if isinstance(n, ast.If) and "TYPE_CHECKING" in ast.dump(n.test)
    ]
    skipped = {inner for node in for_typing for inner in ast.walk(node)}
    for node in set(ast.walk(tree)) - skipped:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *[f"{node.module}.{alias.name}" for alias in node.names])


def test_imports_point_one_way():
    import graphlib

    graph = {
        name: set(imports_of(Path(importlib.util.find_spec(name).origin))) & set(MODULES)
        for name in MODULES
    }
    graphlib.TopologicalSorter(graph).prepare()
    for name, imported in graph.items():
        for other in imported:
            assert LAYERS.index(other.split(".")[1]) <= LAYERS.index(name.split(".")[1]), (
                name,
                other,
            )


def test_the_demo_runs_and_importing_loads_no_heavy_library(tmp_path):
    shown = subprocess.check_output([sys.executable, "-m", "regress"], cwd=tmp_path, text=True)
    assert "newNo:livingArea" in shown
    assert "<- best" in shown
    code = "import sys, regress; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"formulaic", "matplotlib", "dask", "sklearn", "polars", "scipy.linalg"}
