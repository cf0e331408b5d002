"""python -m benchmarks [all | section ...]"""

import os
import platform
import sys
import warnings
from importlib.metadata import version

from benchmarks import (
    calls,
    classes,
    features,
    fitting,
    inference,
    models,
    outside,
    panels,
    selection,
    sizes,
    streams,
)

SECTIONS = {
    "sizes": sizes.run,
    "headline": fitting.headline,
    "small": fitting.small,
    "neighbours": fitting.neighbours,
    "scaling": fitting.scaling,
    "selection": selection.run,
    "models": models.run,
    "classes": classes.run,
    "outside": outside.run,
    "inference": inference.run,
    "panels": panels.run,
    "panel-neighbours": panels.neighbours,
    "large-panels": panels.large,
    "features": features.run,
    "streams": streams.run,
    "calls": calls.run,
}
BY_DEFAULT = ["sizes", "small", "inference", "panels"]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen = list(SECTIONS) if sys.argv[1:] == ["all"] else sys.argv[1:] or BY_DEFAULT
    if unknown := set(chosen) - set(SECTIONS):
        sys.exit(f"unknown sections {sorted(unknown)}; the choices are {list(SECTIONS)}")
    packages = [
        "numpy",
        "scipy",
        "pandas",
        "polars",
        "polars-ds",
        "statsmodels",
        "pyfixest",
        "glum",
        "scikit-learn",
    ]
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    for name in chosen:
        print(f"\n## {name}", flush=True)
        SECTIONS[name]()
