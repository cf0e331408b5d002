"""`lm`, from a frame and a formula to coefficients and standard errors."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import statsmodels.formula.api as smf

from benchmarks import frames, peers
from benchmarks.frames import MIXED, additive
from benchmarks.harness import first_call, measure, race
from benchmarks.peers import ours, with_glum, with_polars_ds
from regress import datasets, lm


def against_all(title, formula, data, fastest):
    contenders = {"regress": ours(formula, data), **fastest}
    contenders.setdefault("glum", with_glum(formula, data))
    contenders["pyfixest"] = peers.with_pyfixest(formula, data)
    contenders["statsmodels"] = peers.with_statsmodels(formula, data)
    race(title, contenders | peers.in_r(formula, data))


def headline():
    data = frames.mixed(5_000_000)
    lm(MIXED, data.head(100_000))  # Loads the libraries, which are no part of a fit's memory.
    print(f"Memory added by the 5,000,000-row fit: {first_call(ours(MIXED, data))[1]:.0f} MB")
    fastest = {"polars-ds": with_polars_ds(frames.mixed_expressions(), data)}
    against_all("5,000,000 rows, 10 mixed columns", MIXED, data, fastest)

    data = frames.numeric(1_000_000, 50)
    fastest = {"polars-ds": with_polars_ds(list(data)[:-1], data)}
    against_all("1,000,000 rows, 50 numbers", additive(data), data, fastest)

    data = frames.with_factors(200_000, 500)
    against_all("200,000 rows, a 500-level factor", additive(data), data, {})


def small():
    houses = datasets.saratoga()
    formula = "price ~ livingArea + age + bedrooms + bathrooms + heating + new"
    has_r = peers.send_to_r(houses)

    def printed(fit, coefficients):
        str(fit.summary())
        return (getattr(fit, coefficients),)

    in_r = f"fit <- lm({formula}, d); capture.output(summary(fit)); coef(fit)"
    contenders = {
        "regress": lambda: printed(lm(formula, houses), "coef"),
        "statsmodels": lambda: printed(smf.ols(formula, houses).fit(), "params"),
        "R lm": has_r and peers.InR(in_r, 1, 50),
    }
    race("Saratoga, fit and printed summary", contenders)

    fit, other, frame = lm(formula, houses), smf.ols(formula, houses).fit(), houses.head(1)
    if has_r:
        peers.ask_r(f"fit <- lm({formula}, d); row <- d[1, ]; 0")
    for kind, row in {"dict": frame.to_dict("records")[0], "frame": frame}.items():
        contenders = {
            "regress": lambda row=row: (fit.predict(row),),
            "statsmodels": lambda row=row: (other.predict(row),),
            "R lm": has_r and peers.InR("predict(fit, row)", 1, 200),
        }
        race(f"Predict one row, from a {kind}", contenders)

    print("\nImport after pandas, then the first fit")
    for name, code in {
        "regress": "import regress",
        "regress, with a first fit": "import regress; regress.lm('y ~ 1', {'y': [1, 2]}).summary()",
        "statsmodels": "import statsmodels.formula.api",
    }.items():
        script = (
            f"import pandas, time; t = time.perf_counter(); {code}; print(time.perf_counter() - t)"
        )
        taken = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5)]
        print(f"  {name:<26}{np.median(taken) * 1e3:>12,.0f} ms")


def neighbours():
    def beside_polars_ds(title, data, formula=MIXED, given=None, mine=None, **theirs):
        columns = frames.mixed_expressions() if formula == MIXED else list(data)[:-1]
        contenders = {
            "regress": ours(formula, data if given is None else given, **(mine or {})),
            "polars-ds": with_polars_ds(columns, data, **theirs),
        }
        race(title, contenders, rounds=5)

    for rows in (10_000, 100_000, 700_000):
        beside_polars_ds(f"{rows:,} rows, mixed", frames.mixed(rows))
    data = frames.mixed(3_000_000, seed=5)
    title = "3,000,000 rows, mixed, "
    beside_polars_ds(title + "from polars", data, given=pl.from_pandas(data))
    beside_polars_ds(title + "from Arrow", data, given=pa.table(data))
    beside_polars_ds(title + "sorted by a factor", data.sort_values("g"))
    beside_polars_ds(title + "text", data.astype({"g": "str", "h": "str"}))
    whole = {name: (data[name] * 100).astype(int) for name in ("x1", "x2", "x3")}
    beside_polars_ds(title + "integers", data.assign(**whole))
    weighted = data.assign(w=np.random.default_rng(0).uniform(0.5, 2, len(data)))
    beside_polars_ds(title + "weights", weighted, mine={"weights": "w"}, weights="w")
    gaps = data.assign(x3=data.x3.where(data.index % 20 > 0))
    beside_polars_ds(title + "5% missing", gaps, null_policy="skip")

    for rows, columns, correlation in (
        (800_000, 40, 0.9),
        (100_000, 300, 0.5),
        (800_000, 40, 0.9999),
    ):
        data = frames.numeric(rows, columns, correlation, mean=20)
        title = f"{rows:,} rows, {columns} numbers with mean 20 and correlation {correlation}"
        beside_polars_ds(title, data, additive(data))

    for title, levels, extra in (
        ("factors of 500 and 300 levels", (500, 300), ""),
        ("a 300-level factor crossed with a number", (300,), " + g:x1"),
        ("a 3,000-level factor", (3000,), ""),
    ):
        data = frames.with_factors(300_000, *levels)
        formula = additive(data) + extra
        contenders = {"regress": ours(formula, data), "glum": with_glum(formula, data)}
        race(f"300,000 rows, {title}", contenders, tolerance=1e-4, rounds=3)


def scaling():
    cases = {
        "10 mixed columns": (frames.mixed, lambda data: MIXED, 5_000_000),
        "50 numbers": (lambda rows: frames.numeric(rows, 50), additive, 1_000_000),
        "a 500-level factor": (lambda rows: frames.with_factors(rows, 500), additive, 200_000),
    }
    for title, (make, formula, rows) in cases.items():
        sizes: dict[int, pd.DataFrame] = {count: make(count) for count in (rows, 10 * rows)}
        times = measure({n: ours(formula(data), data) for n, data in sizes.items()}, rounds=3)[1]
        once, tenfold = times.values()
        print(f"{title}: {once * 1e3:,.0f} ms, times {tenfold / once:.1f} at ten times the rows")
