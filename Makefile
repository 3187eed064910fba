# `make run` and `make test` need only Python 3.11+. Both set up .venv first.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt
TESTS ?=

.PHONY: run test lint bench constraints

run: .venv/.service
	exec $(BIN)/fitserve serve $(ARGS)

test: .venv/.development
	$(BIN)/pytest -n 2 --dist loadfile $(TESTS)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.development
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate pyproject.toml -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.service: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e .
	$(BIN)/python -m models.kernels
	touch $@

.venv/.development: .venv/.service
	$(INSTALL) -e '.[dev]'
	touch $@
