"""A fit leaves the process as it found it, and works wherever Python does."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from textwrap import dedent

import pytest
from conftest import simulated
from threadpoolctl import threadpool_info, threadpool_limits

from regress import lm

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")

PRELUDE = """
import faulthandler, multiprocessing, os, signal, threading, traceback
from importlib.util import find_spec

import numpy as np, pandas as pd
import regress

faulthandler.dump_traceback_later(60, exit=True)
regress.data.progress.DELAY_SECONDS = 0
x, noise = np.random.default_rng(0).normal(size=(2, 70_000))
frame = pd.DataFrame({"x": x, "y": 2 * x + noise, "hit": x > noise})

def streams():
    found = []
    if find_spec("pyarrow"):
        import pyarrow as pa, pyarrow.dataset as ds
        found.append(ds.dataset(pa.table(frame[:3000])))
    if find_spec("polars"):
        import polars as pl
        found.append(pl.LazyFrame({name: frame[name].to_numpy()[:3000] for name in frame}))
    if find_spec("dask"):
        import dask.dataframe as dd
        found.append(dd.from_pandas(frame[:3000], npartitions=2))
    return found

def fit(data):
    result = regress.lm("y ~ x", data)
    assert round(result.coef["x"]) == 2
    return result

def every_verb(data):
    str(fit(data).summary())
    regress.glm("hit ~ x", data)
    regress.compare(["y ~ x", "y ~ bs(x, 4)"], data)
    regress.cross_validate(["y ~ x"], data, folds=2)
    if find_spec("sklearn"):
        regress.lasso("y ~ x + hit", data, penalty=0.1)

def in_child(work):
    child = os.fork()
    if child == 0:
        signal.alarm(30)  # A child that hangs must not outlive the test.
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
"""


def run(script):
    """Run a script in a new process. An error in a thread has no exit code, so it must say done."""
    command = [sys.executable, "-c", PRELUDE + dedent(script)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr


def test_the_start_method_stays_open_and_no_thread_is_left():
    run("""
        for data in [frame, *streams()]:
            every_verb(data)
        multiprocessing.set_start_method("spawn")
        assert not [thread for thread in threading.enumerate() if thread.name == "regress"]
        print("done")
    """)


def test_a_thread_that_outlives_the_main_one():
    run("""
        def late(sources):
            threading.main_thread().join()
            for data in sources:
                every_verb(data)
            print("done")

        threading.Thread(target=late, args=[[frame, *streams()]]).start()
    """)


def test_scikit_learn_is_first_needed_after_the_main_thread_has_ended():
    pytest.importorskip("sklearn")
    run("""
        def late():
            threading.main_thread().join()
            regress.lasso("y ~ x + hit", frame, penalty=0.1)
            print("done")

        threading.Thread(target=late).start()
    """)


@needs_fork
def test_a_fork_while_another_thread_fits():
    run("""
        import scipy.linalg
        from threadpoolctl import threadpool_info
        from tqdm import tqdm

        def blas_threads():
            return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

        def paused(x):
            inside.set()
            forked.wait()
            return x

        def other_thread():
            with tqdm.get_lock():
                regress.lm("y ~ f(x)", frame, env={"f": paused})

        def child():
            assert blas_threads() == users_setting
            fit(frame)
            assert blas_threads() == users_setting

        inside, forked, users_setting = threading.Event(), threading.Event(), blas_threads()
        other = threading.Thread(target=other_thread, daemon=True)
        other.start()
        inside.wait()
        assert set(blas_threads()) <= {1}
        in_child(child)
        forked.set()
        other.join()
        assert blas_threads() == users_setting
        print("done")
    """)


@needs_fork
def test_a_fork_while_another_thread_sets_the_blas_limit():
    run("""
        def hold():
            with regress.data.blas._lock:
                held.set()
                forking.wait()

        fit(frame)
        held, forking = threading.Event(), threading.Event()
        os.register_at_fork(before=forking.set)
        threading.Thread(target=hold).start()
        held.wait()
        in_child(lambda: fit(frame))
        print("done")
    """)


@needs_fork
@pytest.mark.skipif(not find_spec("dask"), reason="Dask is not installed")
def test_a_dask_frame_before_and_after_a_fork():
    run("""
        import dask.dataframe as dd

        def child():
            fit(lazy)
            assert len(lazy.compute()) == len(frame)

        lazy = dd.from_pandas(frame, npartitions=4)
        fit(lazy)
        in_child(child)
        print("done")
    """)


def thread_counts():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_threads_give_the_same_bits_and_restore_the_users_setting():
    data = simulated(150_000)
    first = lm("y ~ x * g + many", data)
    with threadpool_limits(1):
        assert lm("y ~ x * g + many", data).coef.equals(first.coef)
        assert set(thread_counts()) == {1}
    before, running = thread_counts(), threading.active_count()
    with ThreadPoolExecutor(4) as pool:
        for fit in pool.map(lambda _: lm("y ~ x * g + many", data), range(8)):
            assert fit.coef.equals(first.coef)
            assert fit.se.equals(first.se)
    data.loc[140_000, "z"] = 0
    with pytest.raises(ValueError, match="row 140000"):
        lm("y ~ log(z)", data)
    assert (thread_counts(), threading.active_count()) == (before, running)
