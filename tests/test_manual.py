"""The README, the docs, the docstrings and the notebooks run, and the layers hold."""

import ast
import doctest
import graphlib
import importlib
import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import regress
from regress import datasets

ROOT = Path(__file__).parents[1]
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
MODULES = [module.name for module in pkgutil.walk_packages(regress.__path__, "regress.")]
# Each may import only from those before it.
LAYERS = [
    "arrays",
    "spellings",
    "errors",
    "caching",
    "limits",
    "numerals",
    "formula",
    "data",
    "transforms",
]
LAYERS += [
    "design",
    "linalg",
    "report",
    "inference",
    "models",
    "selection",
    "sklearn",
    "datasets",
    "__main__",
]


def passes(tests):
    runner = doctest.DocTestRunner(optionflags=FLAGS)
    return all(not runner.run(test).failed for test in tests)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^)]+)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).write_text(code, encoding="utf-8")
    examples = re.sub("\n+", "\n", "".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL)))
    assert passes([doctest.DocTestParser().get_doctest(examples, {}, page.name, None, 0)])
    assert broken_links(page) == []


def test_the_changelog_links_to_what_exists():
    assert broken_links(ROOT / "CHANGELOG.md") == []


def test_a_link_needs_its_file_and_its_heading(tmp_path):
    page = tmp_path / "page.md"
    links = "[a](#use-fitplot-now) [b](page.md#code) [c](#gone) [d](gone.md)"
    page.write_text(f"## Use `fit.plot`, now\n```sh\n# Code\n```\n{links}", encoding="utf-8")
    assert broken_links(page) == ["page.md#code", "#gone", "gone.md"]


def test_the_reference_is_up_to_date():
    made = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["reference"]()
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert page.splitlines() == made.splitlines(), "run python docs/make_reference.py"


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


def public_members():
    for name in regress.__all__:
        value = datasets.saratoga if name == "datasets" else getattr(regress, name)
        yield name, value
        if isinstance(value, type) and not issubclass(value, Exception):
            members = [member for member in dir(value) if not member.startswith("_")]
            yield from ((f"{name}.{member}", getattr(value, member)) for member in members)


@pytest.mark.parametrize(("name", "value"), list(public_members()))
def test_every_public_docstring_has_its_sections(name, value):
    text = inspect.getdoc(value)
    assert re.search(r"Examples\n-+\n>>>", text)
    if inspect.isfunction(value):
        signature = inspect.signature(value)
        listed = " ".join(re.findall(r"^[\w*, ]+(?= :|$)", text.partition("Parameters\n")[2], re.M))
        assert set(signature.parameters) - {"self"} <= set(re.findall(r"\w+", listed))
        assert signature.return_annotation is None or "Returns\n" in text


def test_a_fit_shows_only_what_the_manual_documents(houses):
    pages = "models.md", "inference.md", "classes-and-penalties.md", "panels.md"
    manual = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in pages)
    for model in (regress.lm, regress.glm, regress.ridge, regress.multinom):
        names = [name for name in dir(model("I(age > 9) ~ rooms", houses)) if name[0] != "_"]
        assert [name for name in names if not re.search(rf"`(fit\.)?{name}[`(]", manual)] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebooks(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)


def imports_of(path):
    """What a module imports, whether at the top, on use or only for its annotations."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *[f"{node.module}.{alias.name}" for alias in node.names])


def test_imports_point_one_way_and_make_no_circle():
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
