PYTHON ?= python3
# dbt 1.11 does not start on Python 3.14, and DataHub's MCP server needs 3.11.
TOOLS_PYTHON ?= $(PYTHON)
BIN := .venv/bin
DEMO_READY := .venv/.installed-for-demo
READY := .venv/.installed
JUDGE_ENV ?= .venv/zetasql
TOOLS := .venv/dbt/.installed .venv/dataform/.installed
AGENTS := .venv/mcp/.installed .venv/agent-context/.installed
WHEELS := .venv/wheels/action/.downloaded .venv/wheels/dbt/.downloaded
PYTEST := $(BIN)/pytest -q -rs -n auto --maxprocesses 4 --dist worksteal

# uv compiles nothing, so with this set, every command would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo week test test-all test-live tools wheels bench replay judge lint lint-workflows lock docs picture

demo: $(DEMO_READY)
	@$(BIN)/python examples/demo.py

week: $(DEMO_READY)
	$(BIN)/python examples/week.py

test: $(READY) $(TOOLS)
	$(PYTEST) -m "not slow"

# Adds the long sweeps, large inputs, builds, real waits and, if act and Gitea are on PATH, the workflows.
test-all: $(READY) $(TOOLS) $(AGENTS) $(WHEELS)
	$(PYTEST)

# Runs the contract tests against a real catalog. Its variables are its own, so that it never finds production's address.
ifeq ($(strip $(LIVE_DATAHUB_URL)$(LIVE_OPENMETADATA_URL)),)
test-live:
	@echo "Nothing was run. Set LIVE_DATAHUB_URL or LIVE_OPENMETADATA_URL, as docs/architecture.md describes."
else
test-live: $(READY)
	$(BIN)/pytest -q -rs --tb=short tests/live/contract.py $(ARGS)
endif

# The real dbt, Dataform and agent packages of DataHub, which the tests run. Needs npm.
tools: $(TOOLS) $(AGENTS)

# What the workflows install under act, so that no test needs the network.
wheels: $(WHEELS)

# For example: make bench ARGS="--mozilla ../bigquery-etl --only catch-up push"
bench: $(READY) $(TOOLS)
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

# For example: make replay ARGS="../mimic-code ../bigquery-etl"
replay: $(READY)
	PYTHONPATH=tests $(BIN)/python -m replay $(ARGS)

# For example: make judge ARGS="../mimic-code ../bigquery-etl --only edges --sample 200"
judge: $(READY) $(JUDGE_ENV)/.installed
	PYTHONPATH=tests $(BIN)/python -m judge --python $(JUDGE_ENV)/bin/python $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs actionlint.
lint-workflows: $(READY)
	actionlint .github/workflows/*.yaml templates/workflows/*.yaml
	$(BIN)/zizmor --offline --quiet action.yml .github/workflows

# Writes the reference for commands, settings and rules from their declarations.
docs: $(READY)
	$(BIN)/python scripts/reference.py

# Needs Chromium.
picture: $(READY)
	$(BIN)/python tests/screenshot.py tests/test_ci/snapshots/description_in_doubt.md docs/comment.png
	$(BIN)/python tests/screenshot.py tests/test_ci/snapshots/thread.slack.txt docs/slack.png

# Needs uv. One lock serves every system and every supported Python.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.10 --no-annotate --quiet \
		--custom-compile-command "make lock" --output-file requirements.txt

$(DEMO_READY): requirements.txt pyproject.toml
	$(PYTHON) scripts/install.py .venv --editable ".[local]"
	touch $@

$(READY): requirements.txt pyproject.toml
	$(PYTHON) scripts/install.py .venv --editable . --requirements requirements.txt
	touch $@ $(DEMO_READY)

# ZetaSQL is no dependency of the project, so it has an environment of its own.
$(JUDGE_ENV)/.installed: tests/judge/requirements.txt
	$(PYTHON) -m venv $(JUDGE_ENV)
	$(JUDGE_ENV)/bin/pip install --quiet --requirement $<
	touch $@

# Nor are dbt and Dataform. Without compiled bytecode, dbt starts several times more slowly.
.venv/dbt/.installed: tests/tools/dbt-requirements.txt
	@$(TOOLS_PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 14) and "dbt needs Python 3.13 or older. Name one in TOOLS_PYTHON.")'
	$(TOOLS_PYTHON) scripts/install.py $(@D) --unlocked --compile-bytecode --requirements $<
	touch $@

.venv/wheels/action/.downloaded: requirements.txt | $(READY)
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir $(@D) --requirement $<
	touch $@

.venv/wheels/dbt/.downloaded: tests/tools/dbt-requirements.txt | $(READY) .venv/dbt/.installed
	$(BIN)/python -m pip --python .venv/dbt wheel --quiet --wheel-dir $(@D) --requirement $<
	touch $@

# DataHub's two agent packages need different versions of its SDK. Only slow tests run them.
$(AGENTS): .venv/%/.installed: tests/tools/%-requirements.txt
	$(TOOLS_PYTHON) scripts/install.py $(@D) --unlocked --requirements $<
	touch $@

.venv/dataform/.installed: tests/tools/package.json
	@command -v npm > /dev/null || { echo "The tests need Node.js 20 or later, with npm, to run Dataform."; exit 1; }
	mkdir -p $(@D)
	cp $< $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error
	touch $@
