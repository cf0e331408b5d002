"""Fits from Parquet files, which need about 8 GB of temporary disk."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
from sklearn.linear_model import LinearRegression

from benchmarks import frames
from benchmarks.harness import race
from regress import lm

FILE_ROWS = 2_000_000
SOURCES = {
    "Arrow dataset": ("import pyarrow.dataset as ds", "ds.dataset(files)"),
    "polars LazyFrame": ("import polars as pl", "pl.scan_parquet(files)"),
    "Dask frame": ("import dask.dataframe as dd", "dd.read_parquet(files)"),
}


def write(folder, count):
    files = [str(Path(folder, f"{number:03d}.parquet")) for number in range(count)]
    for number, file in enumerate(files):
        if number < 5:
            frames.numeric(FILE_ROWS, 9, seed=number).to_parquet(file)
        else:
            shutil.copy(files[number % 5], file)
    return files


def peak_mb(source, files):
    """Of a whole new process, libraries included."""
    setup, data = SOURCES[source]
    script = (
        f"import re, regress; {setup}; files = {files!r}; regress.lm('y ~ .', {data}); "
        r"print(re.search(r'VmHWM:\s+(\d+)', open('/proc/self/status').read())[1])"
    )
    return int(subprocess.check_output([sys.executable, "-c", script])) / 1024


def fit(data):
    return (lm("y ~ .", data).coef,)


def read_through(batches):
    for _ in batches:
        pass
    return ()


def by_scikit_learn(files):
    data = pd.read_parquet(files)
    model = LinearRegression().fit(data.drop(columns="y"), data.y)
    return (np.append(model.intercept_, model.coef_),)


def run():
    with tempfile.TemporaryDirectory() as folder:
        files = write(folder, 50)
        few = files[:5]
        for source in SOURCES:
            small, large = peak_mb(source, few), peak_mb(source, files)
            print(f"Peak memory, {source}: {small:.0f} MB at 10M rows, {large:.0f} MB at 100M")
        readers = {
            "Arrow dataset": (ds.dataset, lambda: read_through(ds.dataset(files).to_batches())),
            "polars LazyFrame": (
                pl.scan_parquet,
                lambda: read_through(pl.scan_parquet(files).collect_batches()),
            ),
            "Dask frame": (
                dd.read_parquet,
                lambda: read_through(
                    dd.read_parquet(files).map_partitions(pd.DataFrame.head).compute()
                ),
            ),
        }
        for source, (open_files, read) in readers.items():
            contenders = {"regress": lambda o=open_files: fit(o(files)), "only reading": read}
            race(f"100,000,000 rows, {source}", contenders, rounds=3)
            contenders = {
                "regress": lambda o=open_files: fit(o(few)),
                "scikit-learn": lambda: by_scikit_learn(few),
            }
            race(f"10,000,000 rows, {source}", contenders, rounds=3)
