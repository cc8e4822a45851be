PYTHON ?= python3
BIN := .venv/bin
BROWSER_ON_PATH := $(shell command -v chromium || command -v chromium-browser || command -v google-chrome)

# To be quick, setup leaves bytecode to the first import, which must be allowed to keep it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint bench

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/evalsite demo $(ARGS)

test: setup
	$(if $(BROWSER_ON_PATH),,$(BIN)/playwright install chromium)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

BENCHMARKS ?= chat calibration decoding
bench: setup
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done
