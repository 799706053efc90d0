# Needs only Python 3.11 or later, make and the package registries.
PYTHON ?= python3
BIN := .venv/bin
# Compiling every module of the cloud SDKs takes minutes, and few are ever imported.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
# So those that are imported must be free to keep their bytecode.
unexport PYTHONDONTWRITEBYTECODE
# Pulumi, Helm and the Kubernetes servers go here, unless they are on PATH.
export FLYTE_FLEET_CACHE ?= $(CURDIR)/.tools
UV := .tools/uv/bin/uv
LOWEST := .tools/lowest
BASE ?= HEAD
CHANGED = $(wildcard $(shell git diff --name-only --relative $(BASE) -- '*.py'; git ls-files --others --exclude-standard '*.py'))

.PHONY: help record-state snapshots demo quick test test-lowest lock lint format e2e check-clouds check-charts check-crds rehearse-all bench bench-policy

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' Makefile

demo: .venv/installed ## Run `pulumi up` on the local stack and rehearse it, with no cloud
	@$(BIN)/python scripts/demo.py

quick: .venv/installed-dev ## Lint the files that differ from BASE (default HEAD), and run the fast tests
	$(if $(CHANGED),$(BIN)/ruff check $(CHANGED) && $(BIN)/ruff format --check $(CHANGED))
	$(if $(filter-out tests/%,$(CHANGED)),$(BIN)/mypy && $(BIN)/lint-imports)
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal -m "not slow"

test: lint ## Run the linters and every test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-lowest: $(UV) ## Run the fast tests on the oldest versions that pyproject.toml allows
	$(UV) venv --quiet --clear --python $(PYTHON) $(LOWEST)
	$(UV) pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[gcp,aws,azure]'
	grep == requirements-dev.txt | $(UV) pip install --quiet --python $(LOWEST) --requirement -
	$(LOWEST)/bin/pytest --quiet --numprocesses 2 --dist worksteal -m "not slow"

lock: $(UV) ## Write requirements.lock anew; ARGS=--upgrade also takes newer versions
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command 'make lock' --output-file requirements.lock $(ARGS) pyproject.toml

lint: .venv/installed-dev ## Run ruff, mypy and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy examples/own_cluster/__main__.py
	$(BIN)/lint-imports

format: .venv/installed-dev ## Format the code, and write the JSON Schema, Fleet's argument types and the workflows anew
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/python -m scripts.generate
	$(BIN)/python -m tests.workflows.regenerate

e2e: .venv/installed-dev ## Run real tasks on a real Flyte server; docs/end-to-end.md lists the programs that it needs
	$(BIN)/python -m tests.e2e $(if $(CHARTS),--charts "$(CHARTS)") $(if $(CRDS),--crds "$(CRDS)") $(ARGS)

check-clouds: .venv/installed-dev ## Give each foundation's resources to the clouds' real providers, to moto and to checkov
	$(BIN)/pytest tests/check_clouds $(ARGS)

check-charts: .venv/installed ## Render every stack with the published charts; CHARTS=dir reads them from a folder
	$(BIN)/python scripts/check_charts.py $(if $(CHARTS),--charts "$(CHARTS)")

check-crds: .venv/installed-dev ## Give each NodePool and node class to Karpenter's real CRDs; CRDS=dir reads them from a folder
	$(BIN)/pytest tests/check_crds $(if $(CRDS),--crds="$(CRDS)") $(ARGS)

rehearse-all: .venv/installed-dev ## Compare the model with a real scheduler on thousands of pods
	FLYTE_FLEET_REHEARSE_ALL=1 $(BIN)/pytest --capture=no tests/commands/rehearse

bench: .venv/installed-dev ## Measure the speed of check, placement and preview against their budgets
	$(BIN)/python -m scripts.bench $(ARGS)

bench-policy: .venv/installed ## Measure what the admission policies cost, and how long a rehearsal takes
	$(BIN)/python scripts/bench_policy.py

snapshots: .venv/installed-dev ## Write tests/snapshots anew, after a change of output that you meant
	$(BIN)/python -m tests.snapshots.take

record-state: .venv/installed-dev ## Before a release: keep each cloud's state in tests/recorded/state
	$(BIN)/python -m tests.day_two.record_state

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check uv==0.13.15

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --constraint requirements.lock --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.txt requirements.lock requirements-dev.txt | $(BIN)/pip
	$(INSTALL) --requirement requirements-dev.txt
	@touch $@ .venv/installed
