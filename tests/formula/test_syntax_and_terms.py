"""Syntax, term algebra, errors and limits."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

from regress import DataError, FormulaError, RegressWarning, lm, model_matrix
from regress.formula.parser import parse_expression
from regress.formula.terms import expand

PIECES = [
    "y",
    "x",
    "z",
    "g",
    ".",
    "~",
    "+",
    "-",
    "*",
    "/",
    ":",
    "^",
    "**",
    "(",
    ")",
    ",",
    "=",
    "==",
    "<",
    "!",
    "&",
    "|",
    "%in%",
    "%%",
    "0",
    "1",
    "2",
    "1e9",
    "1e999",
    ".5",
    "'a'",
    '"',
    "`",
    "#",
    "$",
    "\n",
    "NA",
    "T",
    "Inf",
    "I(",
    "log(",
    "c(",
    "poly(",
    "ns(",
    "bs(",
    "cut(",
    "factor(",
    "mean(",
    "ifelse(",
    "C(",
    "Q(",
    "seq(",
    "offset(",
    "scale(",
    "round(",
    "cbind(",
    "quantile(",
    "relevel(",
    "interaction(",
    "as.numeric(",
    "pmax(",
    "df=",
    "ref=",
    "labels=",
]
SOUP = st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join)
NAMES = [piece for piece in PIECES if piece.endswith("(") and len(piece) > 1]
EXPRESSIONS = st.recursive(
    st.sampled_from(
        [
            "x",
            "z",
            "g",
            "hit",
            "0",
            "2",
            "0.5",
            "-1",
            "'a'",
            "NA",
            "T",
            "Inf",
            "1:3",
            "c('a','b')",
            "c(2,5)",
        ]
    ),
    lambda inner: (
        st.builds(
            "({} {} {})".format,
            inner,
            st.sampled_from(["+", "/", "^", "%%", "%in%", ">", "==", "&", ":"]),
            inner,
        )
        | st.builds(
            "{}{})".format, st.sampled_from(NAMES), st.lists(inner, max_size=3).map(",".join)
        )
    ),
    max_leaves=5,
)


@settings(max_examples=400)
@given(st.text(max_size=30) | SOUP | SOUP.map("y ~ {}".format))
def test_any_text_is_a_formula_or_a_formula_error(text):
    try:
        terms = expand(text, ["y", "x", "z"])
    except FormulaError:
        return
    assert list(map(set, expand(terms.written_out(), []).terms)) == list(map(set, terms.terms))


@given(EXPRESSIONS.filter(lambda text: "Q(" not in text))
def test_the_printed_form_reads_back_as_itself(text):
    printed = parse_expression(text).text
    assert parse_expression(printed).text == printed


@pytest.mark.filterwarnings("ignore::regress.RegressWarning")
@settings(max_examples=500)
@given(EXPRESSIONS)
def test_any_expression_fits_or_says_why_not(expression):
    data = simulated(30)
    try:
        fit = lm(f"y ~ I({expression})", data)
    except (FormulaError, DataError):
        return
    same(fit.predict(data).loc[fit.fitted.index], fit.fitted, rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "marked"),
    [
        ("y ~ x + * z", "*"),
        ("y ~ log(x", ""),
        ("y ~ x z", "z"),
        ("y ~ d$x", "$"),
        ("y ~ x +\n log(zz)", "zz"),
        ("y ~ lg(x)", "lg(x)"),
        ("y ~ 2 * x", "2"),
        ("y ~ poly(x, degre = 2, rwa = T)", "T"),
        ("y ~ (x | g)", "x | g"),
        ("y ~ I(x + c(1, 2))", "c(1, 2)"),
        ("y ~ I(__import__('os'))", "__import__('os')"),
    ],
)
def test_an_error_points_at_its_cause(d, formula, marked):
    with pytest.raises(FormulaError) as caught:
        lm(formula, d)
    *_, line, carets = str(caught.value).splitlines()
    assert line[carets.index("^") : len(carets)] == marked


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("y ~ x * g - 1", "y ~ x * g - 1"), ("np.log(y) ~ {x + z} + `k`", "np.log(y) ~ I(x + z) + k")],
)
def test_a_formulaic_formula_is_accepted(d, theirs, ours):
    same_fit(lm(formulaic.Formula(theirs), d), lm(ours, d))


@pytest.mark.parametrize(
    ("formula", "advice"),
    [("y ~ x + x^2", r"I\(x\^2\)"), ("y ~ x + y", "response"), ("y ~ x + 1/z", r"I\(1/z\)")],
)
def test_a_likely_slip_has_rs_meaning_and_a_warning(d, formula, advice):
    with pytest.warns(RegressWarning, match=advice) as caught:
        assert list(lm(formula, d).coef.index) == ["(Intercept)", "x"]
    assert caught[0].filename == __file__


def test_dot_leaves_out_every_column_of_the_response(d):
    assert list(model_matrix("log(y / z) ~ .", d[["y", "x", "z"]])) == ["(Intercept)", "x"]


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ x * g + offset(z)", "log(.) ~ . - x:g + z - 1", "log(y) ~ x + g + z + offset(z) - 1"),
        ("y + z ~ x + k", ". / 2 ~ .^2", "(y + z)/2 ~ x + k + x:k"),
        ("y ~ (x > 3)", "~ . + g", "y ~ (x > 3) + g"),
    ],
)
def test_update(d, old, change, new):
    assert lm(old, d).update(change).formula == new


def test_five_thousand_written_terms():
    names = [f"column_{number}" for number in range(5000)]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 5001)), columns=["y", *names])
    assert len(lm(f"y ~ {' + '.join(names)}", data).coef) == 5001
    total = model_matrix(f"~ 0 + I({' + '.join(names)})", data)
    same(total.iloc[:, 0], data[names].sum(axis=1))


@pytest.mark.parametrize(
    "right",
    [
        ".^20",
        "*".join(f"v{number}" for number in range(1, 60)),
        "poly(v1, 1e9)",
        "bs(v1, df = 1e9)",
        "cut(v1, 1e9)",
        "I(v1 %in% 1:1e12)",
        "factor(v1):factor(v2):factor(v3)",
        "(" * 5000 + "v1" + ")" * 5000,
        "I(" + "-" * 5000 + "v1)",
        "v1 + " * 200_000 + "v1",
    ],
    ids=lambda text: text[:20],
)
def test_past_a_limit(right):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 61))).add_prefix("v")
    with pytest.raises(FormulaError, match=r"at most|limit|takes from"):
        lm(f"v0 ~ {right}", data)
