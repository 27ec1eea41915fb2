PYTHON ?= python3
CONFIG ?= configs/default.yaml
export PATH := $(CURDIR)/.venv/bin:$(PATH)
PIP = .venv/bin/pip install --quiet --constraint constraints.txt

.PHONY: install run test test-all lint ui bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev,dask]'
	touch $@

run: install
	.venv/bin/phreatic run $(CONFIG)

test: install
	.venv/bin/pytest -n 2 --dist loadfile -m "not slow"

test-all: test
	.venv/bin/pytest -n 2 --dist loadfile -m slow

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

ui: install
	.venv/bin/phreatic ui

bench: install
	$(PIP) --editable '.[bench]'
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv/bin/python benchmarks/speed.py $(if $(DATA),--data $(DATA))
	$(if $(DATA),env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv/bin/python benchmarks/forecasters.py $(DATA))
