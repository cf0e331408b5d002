PYTHON ?= python3

.PHONY: demo test lint notebooks bench

demo: .venv-demo/ready
	.venv-demo/bin/python -m regress

test: .venv-test/ready
	.venv-test/bin/python -m pytest -q -n 2

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

notebooks: .venv-test/ready
	PATH="$(CURDIR)/.venv-test/bin:$$PATH" jupyter execute --inplace notebooks/*.ipynb

# Some machines pin OpenBLAS to an old processor's kernels, which would slow every contender.
bench: .venv-bench/ready
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv-bench/bin/python -m benchmarks $(SECTIONS)

EXTRAS_test = [test,lint]
EXTRAS_bench = [bench]

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --no-compile --editable ".$(EXTRAS_$*)"
	touch $@
