PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo week test bench lint lint-workflows lock picture

demo: $(READY)
	$(BIN)/catalog-sync run --local
	@echo
	$(BIN)/catalog-sync show fact_orders --local
	@echo
	$(BIN)/catalog-sync show fact_events --local
	@echo
	$(BIN)/catalog-sync coverage --local
	@echo
	$(BIN)/catalog-sync impact fact_orders.amount --local
	@echo
	$(BIN)/catalog-sync test --local
	@echo
	$(BIN)/catalog-sync check fact_orders --local

week: $(READY)
	$(BIN)/python examples/week.py

test: $(READY)
	$(BIN)/pytest -q -rs -n auto --maxprocesses 4 --dist worksteal

# For example: make bench ARGS="--only small"
bench: $(READY)
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs actionlint.
lint-workflows: $(READY)
	actionlint .github/workflows/*.yaml templates/workflows/*.yaml
	$(BIN)/zizmor --offline --quiet action.yml .github/workflows

# Needs Chromium.
picture: $(READY)
	$(BIN)/python tests/picture.py
	$(BIN)/python tests/screenshot.py tests/test_ci/snapshots/all_at_once.md docs/comment.png

# Needs uv. One lock serves every system and every supported Python.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.10 --no-annotate --quiet \
		--custom-compile-command "make lock" --output-file requirements.txt

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
