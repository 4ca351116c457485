# Each target makes the virtual environment and installs what it needs. Pass options in ARGS:
#     make train ARGS="configs/pairs.toml --seed 1"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: train test lint bench

train: $(VENV)/.train
	$(BIN)/gofish train $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A marker file for each extra, so that pip runs again only when the requirements change.
$(VENV)/.train $(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$(subst .,,$(@F))]"
	touch $@
