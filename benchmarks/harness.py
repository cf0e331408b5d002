"""Time contenders in turn, check that they agree, and print ratios and peak memory."""

import ctypes
import gc
import re
import time
import timeit
from pathlib import Path

import numpy as np

ROUNDS = 5
SECONDS_EACH = 3.0
# BLAS and OpenMP threads spin for a while after a call, which would tax the next contender.
SETTLING_SECONDS = 0.15


def status_mb(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def first_call(run):
    """The answer, and how far resident memory rose (on Linux; elsewhere NaN)."""
    if not Path("/proc/self/clear_refs").exists():
        return run(), np.nan
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_mb("VmRSS")
    return run(), status_mb("VmHWM") - before


def seconds(run, repeats, tries):
    """A second try, straight after the first, finds its memory already mapped."""
    time.sleep(SETTLING_SECONDS)
    return (
        min(timeit.repeat(run, "gc.enable()", number=repeats, repeat=tries, globals={"gc": gc}))
        / repeats
    )


def measure(contenders, rounds=ROUNDS):
    """Each contender's answer, best time and memory. A slow one gets fewer rounds."""
    answers, memory, first = {}, {}, {}
    for name, run in contenders.items():
        start = time.perf_counter()
        answers[name], memory[name] = first_call(run)
        first[name] = time.perf_counter() - start
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            if first[name] > 3 * SECONDS_EACH:
                times[name] = [first[name]]
            elif hasattr(run, "seconds"):  # R keeps its own clock.
                if sum(times[name]) < SECONDS_EACH:
                    run()
                    times[name].append(run.seconds)
            elif sum(times[name]) < SECONDS_EACH:
                repeats = max(1, int(0.03 / min(times[name], default=1)))
                times[name].append(seconds(run, repeats, 2 if first[name] < SECONDS_EACH else 1))
    return answers, {name: min(taken) for name, taken in times.items()}, memory


def same_numbers(mine, theirs, tolerance):
    """Peers order their coefficients in their own ways, and some give no standard errors."""
    return all(
        np.shape(a) == np.shape(b)
        and np.allclose(np.sort(a), np.sort(b), tolerance, tolerance * np.abs(a).max())
        for a, b in zip(*[[np.ravel(part) for part in side] for side in (mine, theirs)])
    )


def race(title, contenders, tolerance=1e-6, rounds=ROUNDS):
    """A contender gives a tuple of arrays."""
    contenders = {name: run for name, run in contenders.items() if run}
    answers, times, memory = measure(contenders, rounds)
    print(f"\n{title}")
    for name, taken in times.items():
        line = f"  {name:<26}{taken * 1e3:>12,.3f} ms"
        line += " " * 10 if hasattr(contenders[name], "seconds") else f"{memory[name]:>7,.0f} MB"
        if name != "regress":
            ratio = taken / times["regress"]
            line += f"{ratio:>9.2f}x"
            if not same_numbers(answers["regress"], answers[name], tolerance):
                line += "  ANSWERS DIFFER"
        print(line, flush=True)
    return times
