# Each target sets up what it needs in .venv, with only Python 3.14+ and make.
# The tests need the version in .python-version, as ONNX Runtime has no build for a later one.
PINNED := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(PINNED) || echo python3)
BIN := .venv/bin
# The tests start many processes, and without bytecode each would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lock

demo: .venv/.product
	$(BIN)/oddrow demo

test: .venv/.development
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version $(PINNED) --extra dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/.product: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable .
	touch $@

.venv/.development: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable '.[dev]'
	touch $@
