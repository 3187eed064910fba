# `make run` and `make test` need only make and a `python3` with its venv module. uv finds or
# fetches the Python that .python-version names, and sets up .venv with it.
PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
BYTECODE ?= --compile-bytecode
INSTALL := $(UV) pip install --quiet --python $(BIN)/python $(BYTECODE) -c constraints.txt
# Where PYTHONDONTWRITEBYTECODE is set, each process would compile the source anew.
COMPILE := $(BIN)/python -m compileall -q -x node_modules app models migrations client
CONSOLE := app/console
TESTS ?=

.PHONY: run test test-firefox lint console bench constraints

run: .venv/.kernels
	exec $(BIN)/fitserve serve $(ARGS)

test: .venv/.development .venv/.kernels
	$(COMPILE)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(TESTS)

# Later releases of Playwright send a command that Debian's Firefox does not know yet.
test-firefox: .venv/.development .venv/.kernels
	$(UV) pip install --quiet --python $(BIN)/python --target .venv/firefox playwright==1.64.1
	PYTHONPATH=$(CURDIR)/.venv/firefox FITSERVE_TEST_BROWSER=firefox $(BIN)/pytest tests/app/console $(TESTS)

lint: .venv/.development $(CONSOLE)/src/api/schema.ts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd $(CONSOLE) && npm run --silent check && node build.js --check

# After a change to the console's source. Only this and `lint` need Node.js.
console: $(CONSOLE)/src/api/schema.ts
	cd $(CONSOLE) && npm run --silent format && npm run --silent check && node build.js

bench: .venv/.development .venv/.kernels
	$(BIN)/python -m benchmarks $(ARGS)

constraints: | $(UV)
	$(UV) pip compile --quiet --universal --upgrade --all-extras \
		--no-header --no-annotate pyproject.toml -o constraints.txt

# From another folder: in this one, pyenv's `python3` fails unless pyenv has the version named here.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet 'uv>=0.14'

# A .venv of another Python is replaced.
.venv/.python: .python-version | $(UV)
	$(UV) venv --quiet --clear --no-project .venv
	touch $@

.venv/.service: .venv/.python pyproject.toml constraints.txt | $(UV)
	$(INSTALL) -e .
	touch $@

.venv/.kernels: .venv/.service
	$(COMPILE)
	$(BIN)/python -m models.kernels
	touch $@

.venv/.development: .venv/.service
	$(INSTALL) -e '.[dev]'
	touch $@

$(CONSOLE)/node_modules/.package-lock.json: $(CONSOLE)/package-lock.json
	cd $(CONSOLE) && npm ci --silent --no-audit

.PHONY: $(CONSOLE)/src/api/schema.ts
$(CONSOLE)/src/api/schema.ts: .venv/.service $(CONSOLE)/node_modules/.package-lock.json
	$(BIN)/python -c 'import json, app.api.application as x; print(json.dumps(x.openapi_document()))' \
		> $(CONSOLE)/openapi.json
	cd $(CONSOLE) && npm run --silent types
