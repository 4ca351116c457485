# Each target makes the virtual environment and installs what it needs. Pass options in ARGS:
#     make train ARGS="configs/pairs.toml --seed 1"
PYTHON ?= python3
VENV ?= .venv
FLOORS ?= .venv-floors
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install
PYTEST := pytest -n 2 --dist worksteal -rfEs

# The quick tests: about a minute once compiled. They may import only what the `test` extra installs.
QUICK := \
	tests/env/core tests/env/io tests/env/observations tests/env/render \
	$(addprefix tests/env/test_,aec.py game_and_batch.py hidden_information.py records.py) \
	$(addprefix tests/env/test_,advantages.py reference_pages.py) \
	$(addprefix tests/agents/,bots/test_bots.py evaluation foreign neural) \
	$(addprefix tests/agents/envs/test_,gym_env.py opponents.py vector_env.py) \
	$(addprefix tests/agents/test_,agent_names.py batch_play.py misspelt_keywords.py) \
	tests/agents/test_same_game_everywhere.py \
	$(addprefix tests/train/test_,config.py config_as_saved.py sb3_vec_env.py) \
	$(addprefix tests/train/test_,stored_sb3_archive.py torch_policies.py) \
	tests/train/test_training_runs.py::test_training_learns_to_beat_random \
	tests/train/test_training_runs.py::test_a_run_stored_in_version_1_resumes_with_its_league \
	tests/train/algorithms/test_losses.py tests/train/experience/test_league.py \
	tests/train/bench/test_bench_plan.py \
	$(addprefix tests/app/test_,eval_command.py matches.py tournament_command.py web_tables.py) \
	-k "not (in_subprocesses or and_plays_without_pytorch or in_a_window or a_video or real_command)"

.PHONY: train test quick test-floors lint docs bench

train: $(VENV)/.train
	$(BIN)/gofish train $(ARGS)

test: $(VENV)/.dev
	$(BIN)/$(PYTEST) $(ARGS)

quick: $(VENV)/.dev
	@$(BIN)/$(PYTEST) $(QUICK) $(ARGS)

# Exact pins, so that floors which cannot be installed together fail instead of being raised.
# Another numba would overwrite the machine code kept beside the source, so it has its own cache.
test-floors: $(FLOORS)/bin/uv
	grep -oE '[A-Za-z0-9_-]+(\[[a-z,]+\])?>=[0-9.]+' pyproject.toml \
		| sed 's/\[.*\]//; s/>=/==/' >$(FLOORS)/floors.txt
	$(FLOORS)/bin/uv pip install --quiet --python $(FLOORS) -c $(FLOORS)/floors.txt -e ".[test]"
	@NUMBA_CACHE_DIR="$(abspath $(FLOORS))/numba-cache" $(FLOORS)/bin/$(PYTEST) $(QUICK) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build $(ARGS)

bench: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(FLOORS)/bin/uv:
	$(PYTHON) -m venv $(FLOORS)
	$(FLOORS)/bin/python -m pip install --quiet uv

# A marker file for each extra, so that pip runs again only when the requirements change.
# `dev` includes the others.
$(VENV)/.train $(VENV)/.dev $(VENV)/.docs: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --quiet -c constraints.txt -e ".[$(subst .,,$(@F))]"
	touch $@ $(if $(filter .dev,$(@F)),$(VENV)/.train $(VENV)/.docs)
