"""Data as people have it gives the clean answer, or a message that names the cause."""

import datetime
import io
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit

from regress import DataError, FormulaError, RegressWarning, lm

pa = pytest.importorskip("pyarrow")


@pytest.mark.parametrize(
    "dtype", ["int8", "uint16", "Int32", "Float64", "float32", "int8[pyarrow]", object]
)
def test_number_storage(d, dtype):
    formula = "y ~ k + I(k^2) + I(k * k * k)"
    same_fit(lm(formula, d.astype({"k": dtype})), lm(formula, d))


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"g": "category"}),
        lambda d: d.assign(k=[None if k != k else Decimal(k) for k in d.k]),
        lambda d: d.set_axis([0] * len(d)),
        lambda d: d.set_index(["many", "w"]),
        lambda d: d.to_dict("list"),
        lambda d: dict(d.items()),
        lambda d: pa.table(d),
        lambda d: pa.concat_tables([pa.table(d).slice(0, 70), pa.table(d).slice(70)]),
        lambda d: pytest.importorskip("polars").from_pandas(d),
        lambda d: pytest.importorskip("polars").from_pandas(d.astype({"g": "category"})),
    ],
)
def test_every_kind_of_frame_with_missing_values(d, convert):
    gaps = d.assign(k=d.k.where(d.index != 3), g=d.g.where(d.index != 4))
    gaps["hit"] = d.hit.astype(object).where(d.index != 5, None)
    clean = lm("y ~ k * g + hit", d.drop([3, 4, 5]))
    fit = lm("y ~ k * g + hit", convert(gaps))
    same_fit(fit, clean)
    same(fit.residuals, clean.residuals, atol=1e-9)
    assert "(3 observations deleted due to missingness)" in str(fit.summary())
    same(clean.predict(convert(gaps)), clean.fitted.reindex(d.index))


@pytest.mark.parametrize(
    "store",
    [
        lambda days: days.dt.as_unit("s"),
        lambda days: days.dt.as_unit("ns"),
        lambda days: days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda days: days.dt.date,
        lambda days: days.astype(pd.ArrowDtype(pa.date32())),
        lambda days: days - pd.Timestamp("1970-01-01"),
    ],
)
def test_dates_and_durations_are_days(d, store):
    days = (pd.Timestamp("2020-01-01") + pd.to_timedelta(d.k, unit="D")).where(d.index > 0)
    same(lm("y ~ t", d.assign(t=store(days))).coef, lm("y ~ I(k + 18262)", d[1:]).coef)


def test_dates_in_comparisons_levels_and_new_rows(d):
    d["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(d.k, unit="D")
    fit = lm("y ~ t", d, subset="t < '2020-01-21'")
    assert fit.nobs == (d.k < 20).sum()
    same(fit.predict({"t": "2020-01-05"}), fit.predict({"t": datetime.date(2020, 1, 5)}))
    assert lm("y ~ factor(t)", d).coef.index[1] == "factor(t)2020-01-03"


def test_labels_that_are_not_strings(d):
    same(lm("`0` ~ .", d[["y", "x"]].set_axis([0, 1], axis=1)).coef, lm("y ~ x", d).coef)


@pytest.mark.parametrize(
    "spell",
    [
        "{:.2f}",
        "${:,.2f}",
        "{:.1f} %",
        "{:.3f} kg",
        "({:.2f})",
        "{:.0f},5",
        "2021-01-{:02.0f}",
        "{:.0f} Jan 2021",
    ],
)
def test_numbers_and_dates_as_text_are_refused(d, spell):
    d["size"] = d.z.map(spell.format)
    with pytest.raises(DataError, match=r"size is text.*factor\(size\)"):
        lm("y ~ size", d)
    assert lm("y ~ factor(size)", d).rank == d["size"].nunique()


@pytest.mark.parametrize(
    "levels", [["1", "2", "3"], ["18-24", "25-34", "65+"], ["10mg", "20mg", "5mg"]]
)
def test_labels_with_digits_are_a_factor(d, levels):
    assert lm("y ~ g", d.assign(g=d.g.map(dict(zip("abc", levels))))).rank == 3


@pytest.mark.parametrize(
    ("write", "error", "cause"),
    [
        (lambda d: d.to_csv(sep=";", index=False), FormulaError, "sep=';'"),
        (lambda d: "Survey,,\n" + d.to_csv(index=False), FormulaError, "skiprows"),
        (lambda d: d.to_csv(index=False).replace(",", ", "), FormulaError, "stray spaces"),
        (lambda d: d.to_csv(index=False) + "1,?,a\n", DataError, r"x is text.*'\?'"),
        (
            lambda d: d.to_csv(index=False) + "Total,1,a\n",
            DataError,
            "y must be numeric, but holds 'Total'",
        ),
    ],
)
def test_a_badly_read_csv_is_explained(d, write, error, cause):
    with pytest.raises(error, match=cause):
        lm("y ~ x + g", pd.read_csv(io.StringIO(write(d[["y", "x", "g"]]))))


@pytest.mark.parametrize(
    ("formula", "change", "options", "cause"),
    [
        ("y ~ x", lambda d: d.rename(columns={"z": "x"}), {}, "duplicate columns named 'x'"),
        ("y ~ x + z", lambda d: d.assign(z=np.nan), {}, "no complete rows.*z is missing in 200"),
        ("y ~ x", lambda d: d[:0], {}, "no rows"),
        ("y ~ x", lambda d: d, {"weights": "z - 2"}, "negative"),
        ("y ~ x", lambda d: d, {"weights": "0 * z"}, "every weight is zero"),
        ("y ~ x", lambda d: d, {"weights": [1, 2]}, "one value for each"),
        ("y ~ x", lambda d: d, {"subset": "k"}, "true or false"),
        (
            "y ~ .",
            lambda d: d.assign(id=[f"row {i}" for i in d.index]),
            {},
            "id looks like an identifier",
        ),
        ("y ~ log(z)", lambda d: d.assign(z=d.z.where(d.index != 7, 0)), {}, r"log\(z\).*row 7"),
        ("y ~ I(sqrt(z - 2) > 1)", lambda d: d, {}, "undefined"),
        ("y ~ ifelse(k > 5, log(z - 2), NA)", lambda d: d, {}, "undefined"),
        ("y ~ scale(1 / (k - 3))", lambda d: d, {}, "infinite"),
        ("y ~ factor(k)", lambda d: d.assign(k=d.k + 2**60), {}, r"2\^53"),
        ("y ~ log(g)", lambda d: d, {}, "needs numbers"),
    ],
)
def test_bad_data_names_the_cause(d, formula, change, options, cause):
    with pytest.raises(DataError, match=cause):
        lm(formula, change(d), **options)


def test_twin_levels_warn(d):
    with pytest.warns(RegressWarning, match=r"\['A', 'a'\]|\['a', 'A'\]"):
        lm("y ~ g", d.assign(g=d.g.where(d.index > 5, "A ")))


def test_a_series_follows_its_labels_and_an_array_its_positions(d):
    shuffled, expected = d.sample(frac=1, random_state=0), lm("y ~ x", d[d.k > 9], weights="w")
    same_fit(lm("y ~ x", shuffled, weights=d.w, subset=d.k > 9), expected)
    same_fit(
        lm("y ~ x", shuffled, weights=shuffled.w.to_numpy(), subset=list(shuffled.k > 9)), expected
    )


def test_numbers_of_mixed_types_are_numbers(d):
    expected = lm("y ~ k", d.assign(k=d.k % 2)).coef
    for one in (Decimal(1), True, Fraction(1)):
        same(
            lm(
                "y ~ k", d.assign(k=pd.Series([one if k % 2 else 0 for k in d.k], dtype=object))
            ).coef,
            expected,
        )


def test_a_dict_is_read_by_its_keys_and_a_frame_is_no_column(d):
    same_fit(lm("y ~ x", d.to_dict(), weights=dict(d.w[::-1])), lm("y ~ x", d, weights="w"))
    with pytest.raises(DataError, match="not one column"):
        lm("y ~ x", d, weights=d[["w"]])


def test_text_beside_zoned_dates_needs_its_offset(d):
    d["t"] = pd.date_range("2020-01-01", periods=len(d), tz="Asia/Tokyo")
    assert lm("y ~ x", d, subset="t >= '2020-01-10T00:00+09:00'").nobs == 191
    for ask in (
        lambda: lm("y ~ x", pa.table(d), subset="t >= '2020-01-10'"),
        lambda: lm("y ~ t", d).predict({"t": "2020-01-10"}),
    ):
        with pytest.raises(DataError, match="ambiguous"):
            ask()


def test_a_misspelt_argument_gets_the_right_one(d):
    with pytest.raises(TypeError, match="no argument 'weight'. Did you mean 'weights'"):
        lm("y ~ x", d, weight="w")
    with pytest.raises(TypeError, match="Did you mean 'data'"):
        lm("y ~ x", d).predict(newdata=d)
