"""Record the saved files and pickles of the installed release, with what each of them gave.

    python tests/saved/record.py FOLDER

Run it once for each new format version, on the oldest supported libraries: newer ones read the
pickles of older ones, but not the other way round.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from regress import compare, elastic_net, glm, lasso, lm, load, multinom, ridge, step

ENV = {"above": np.maximum, "knot": 4}


def training_rows():
    rng = np.random.default_rng(11)
    rows = pd.DataFrame({"x": rng.normal(4, 2, 48).round(2), "z": rng.uniform(1, 8, 48).round(2)})
    rows["g"] = list("abc") * 16
    rows["typed"] = ["a", "a ", " b", "b"] * 12
    rows["size"] = pd.Categorical(["s", "l", "m"] * 8 + ["m", "s"] * 12, list("sml"), ordered=True)
    rows["bin"] = pd.cut(rows.z, [0, 3, 6, 9])
    rows["naive"] = pd.Timestamp("2021-03-01") + pd.to_timedelta(np.arange(48) % 4 * 7, unit="h")
    rows["zoned"] = rows.naive.dt.tz_localize("Asia/Tokyo")
    rows["gap"] = rows.z.where(rows.index % 7 > 0)
    rows["y"] = (20 + 2 * rows.x + rows.z + rng.normal(size=48)).round(2)
    rows["hit"] = rng.random(48) < rows.x / 8
    rows["t"], rows["e"], rows["one"] = range(48), list(rows[["x", "z"]].to_numpy()), "a"
    return rows.rename(lambda number: f"r{number}")


def fits(d, folder):
    lm("y ~ x + g", d).save(folder / "passing.json")
    loaded = load(folder / "passing.json")
    (folder / "passing.json").unlink()
    return {
        "spaces": lm("y ~ typed + I((typed == 'a ') * x)", d),
        "zoned": lm("y ~ x + factor(zoned) + as.Date(zoned):z", d),
        "times": lm("y ~ as.numeric(naive, units = 'days') + I(x * (naive > naive - z))", d),
        "numpy": lm("y ~ I(x / np.var(x)) + np.round(z + 0.005, 2) + I(x * np.std(z)^2 * x)", d),
        "ordered": lm("y ~ bin + size + I(x * (size > 's'))", d),
        "removed": lm("y ~ . - gap", d[["y", "x", "gap"]]),
        "perfect": lm("I(0 * x) ~ z", d),
        "options": lm(
            "log(y) ~ above(x, knot) + bs(z, 4) + g",
            d,
            weights=d.z.to_numpy(),
            subset="x > 1",
            contrasts={"g": "sum"},
            env=ENV,
        ),
        "dict": lm("y ~ poly(x, 2) + g", d[["y", "x", "g"]].to_dict("list"), weights="x^2 + 1"),
        "arrow": lm("y ~ x + g", pa.table(d[["y", "x", "g"]].to_dict("list"))),
        "logit": glm("hit ~ x + I(2 * x) + g", d),
        "quasi": glm("y ~ x + offset(log(z))", d, "quasipoisson", weights="z"),
        "ridge": ridge("y ~ scale(x) + g + z", d, folds=4),
        "lasso": lasso("y ~ x + g + z", d, 0.2),
        "step": step(lm("y ~ x + z + g + gap", d.assign(gap=d.gap.to_numpy()[::-1]))),
        "compared": compare(["y ~ x + cut(z, 3)"], d).fits["y ~ x + cut(z, 3)"],
        "filled": lm("y ~ gap + lump(g, 9) + one", d, missing="impute"),
        "lags": lm("y ~ lag(y, 1:2) + pca(e, 1) + cr(x, 2)", d, subset="t > 4", time="t"),
        "clustered": lm("y ~ x + z", d, cluster=["typed", "t"]),
        "serial": glm("hit ~ x", d, time="t", vcov="NW"),
        "counts": glm("I(round(z^2)) ~ x", d, "negative_binomial"),
        "classes": multinom("g ~ x + z", d, vcov="HC0"),
        "net": elastic_net("hit ~ x + z", d, [0.3, 0.1, 0.01], family="binomial", folds=3),
        "softmax": ridge("size ~ x + z", d, 0.1, family="multinomial"),
        "absorbed": lm("y ~ x + i(g, z, ref = 'a') | typed + zoned^one + g", d, cluster="g"),
        "instruments": lm("y ~ 1 | g | x ~ z + t", d, vcov="HC1"),
        "loaded": loaded,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, data, expected = Path(sys.argv[1]), training_rows(), {}
    folder.mkdir()
    for name, fit in fits(data, folder).items():
        fit.save(folder / f"{name}.json")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(fit))
        expected[name] = {
            "summary": str(fit.summary()),
            "predictions": fit.predict(data[:12], aliased="zero").to_numpy().tolist(),
            "residuals": None if name == "loaded" else fit.residuals.head(5).to_numpy().tolist(),
        }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
