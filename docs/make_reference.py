"""Write docs/reference.md from the public docstrings: run `python docs/make_reference.py`."""

import inspect
import re
import textwrap
from collections import defaultdict
from pathlib import Path

import regress
import regress.sklearn
from regress.models.linear.absorbed import AbsorbedFit
from regress.models.linear.instrumented import InstrumentedFit

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Reference

This page is made from the docstrings by `python docs/make_reference.py`. In Python, `help(lm)` or
`help(fit.predict)` shows the same text with examples."""
# These two are never named by a user, so they are described by how one gets them.
SPECIAL_FITS = {
    AbsorbedFit: "What `lm` returns with absorbed effects.",
    InstrumentedFit: "What `lm` returns with instruments.",
}
ESTIMATORS = [
    regress.sklearn.FormulaTransformer,
    regress.sklearn.FormulaRegressor,
    regress.sklearn.FormulaClassifier,
]


def exported():
    """Everything in `regress.__all__` by name, with a module standing for its functions."""
    for name in regress.__all__:
        value = getattr(regress, name)
        if not inspect.ismodule(value):
            yield name, value
            continue
        for inner, function in inspect.getmembers(value, inspect.isfunction):
            if function.__module__ == value.__name__ and not inner.startswith("_"):
                yield f"{name}.{inner}", function


def members(cls):
    """The public members that this package, and not a base class from elsewhere, documents."""
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        value = vars(owner)[name]
        is_ours = owner.__module__.startswith("regress.")
        # scikit-learn writes `set_fit_request` and its like into each subclass.
        if is_ours and not re.match(r"_|set_\w+_request", name) and inspect.getdoc(value):
            yield name, value


def call(name, value):
    """How to call a function or build an estimator, without annotations; otherwise nothing."""
    if not inspect.isfunction(value) and value not in ESTIMATORS:
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    text = f"{name}{inspect.Signature(parameters)}".replace("'", '"')
    return "```python\n" + textwrap.fill(text, 88, subsequent_indent="    ") + "\n```"


def entries(section):
    """Each unindented line of a docstring's section, with the indented text under it."""
    for entry in re.split(r"\n(?=\S)", section.strip()):
        head, _, text = entry.partition("\n")
        yield head, " ".join(text.split())


def describe(value):
    """A NumPy-style docstring as paragraphs of Markdown, without its examples."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value), flags=re.MULTILINE)
    yield opening.strip()
    for title, section in zip(rest[::2], rest[1::2]):
        if title in ("Parameters", "Attributes"):
            rows = [f"| {title[:-1]} | Type | Meaning |", "|---|---|---|"]
            for head, text in entries(section):
                names, _, kind = head.partition(" : ")
                cells = ", ".join(f"`{name}`" for name in names.split(", ")), kind, text
                rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
            yield "\n".join(rows)
        elif title in ("Returns", "Raises"):
            yield from (f"**{title}** `{head}`. {text}".strip() for head, text in entries(section))
        elif title != "Examples":
            yield f"**{title}.** {section.strip()}"


def entry(name, value):
    yield f"### `{name}`"
    yield call(name, value)
    if value in SPECIAL_FITS:
        yield f"{SPECIAL_FITS[value]} It is also a `LinearFit`, with the members of one."
    else:
        yield from describe(value)


def member_entries(prefix, classes):
    """One heading for each member's name, and under it each distinct description once."""
    found = defaultdict(dict)
    for cls in classes:
        inherited = dict(members(regress.LinearFit)) if cls in SPECIAL_FITS else {}
        for name, value in members(cls):
            text = call(f"{prefix}.{name}", value), *describe(value)
            is_new = name not in inherited or text[1:] != tuple(describe(inherited[name]))
            if is_new:
                found[name].setdefault(text, []).append(cls.__name__)
    for name, versions in sorted(found.items()):
        yield f"### `{prefix}.{name}`"
        for text, owners in versions.items():
            yield f"*For {', '.join(owners)}:*"
            yield from text


def reference():
    """The text of the page."""
    public = dict(exported())
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    errors = {name: cls for name, cls in classes.items() if issubclass(cls, Exception)}
    fits = {name: cls for name, cls in classes.items() if name.endswith("Fit")}
    results = {name: cls for name, cls in classes.items() if name not in errors | fits}
    fits |= {cls.__name__: cls for cls in SPECIAL_FITS}
    # Each has a title, its objects, and the name under which their members are listed.
    sections = [
        ("Functions", {name: f for name, f in public.items() if name not in classes}, None),
        ("Fits", fits, "fit"),
        ("Other results", results, "result"),
        ("Estimators in regress.sklearn", {cls.__name__: cls for cls in ESTIMATORS}, "estimator"),
        ("Errors and warnings", errors, None),
    ]
    contents, body = [], []
    for title, objects, prefix in sections:
        parts = [part for name, value in objects.items() for part in entry(name, value)]
        if prefix:
            parts += member_entries(prefix, objects.values())
        names = [part[5:-1] for part in parts if part.startswith("### ")]
        links = ", ".join(f"[`{name}`](#{name.lower().replace('.', '')})" for name in names)
        contents.append(f"- **{title}:** {links}")
        body += [f"## {title}", *parts]
    return "\n\n".join(filter(None, [INTRODUCTION, "\n".join(contents), *body])) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
