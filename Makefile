PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Stealing work keeps a file's tests together, so that few shared fixtures are made twice.
PARALLEL = $(BIN)/pytest --numprocesses auto --dist worksteal

.PHONY: demo test test-slow lint bench docs

demo: $(VENV)/.base
	$(BIN)/skyshoal run leader-follower

test: $(VENV)/.dev
	$(PARALLEL) -m "not slow and not wall_clock"

test-slow: $(VENV)/.dev
	$(PARALLEL) -m "slow and not wall_clock"
	$(BIN)/pytest -m wall_clock

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/pip install --quiet --no-deps gradysim==0.8.2
	$(BIN)/python benchmarks/run.py $(ONLY)

docs: $(VENV)/.dev
	$(BIN)/python docs/make_settings.py
	$(BIN)/python docs/make_api.py

# Debian and Ubuntu package ensurepip apart from pip, so without it the system's pip stands in.
$(BIN)/pip:
	$(PYTHON) -m venv --without-pip $(VENV)
	$(BIN)/python -m ensurepip --default-pip >/dev/null 2>&1 \
		|| $(PYTHON) -m pip --python $(BIN)/python install --quiet pip

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet jsbsim || echo "JSBSim has no wheel here and did not compile: its tests will skip."
	touch $@
