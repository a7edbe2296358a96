PYTHON ?= python3
VENV ?= .venv
# Models and the peers' environment take about 6 GB, and stay out of the repository.
BENCH ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xdsl-npu
SEEDS ?= 0:20000

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint test-all fuzz docs bench

demo: $(VENV)/.has-base
	@sh examples/demo.sh

# The tests already use every core.
test test-all fuzz: export OPENBLAS_NUM_THREADS = 1

test: $(VENV)/.has-test
	$(BIN)/lit --succinct --verbose tests/filecheck examples/pdl
	$(BIN)/pytest --quiet --numprocesses=auto --dist=worksteal

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pyright --pythonpath $(BIN)/python

# The tests that download a model, compile with IREE or a vendor's compiler, or install the package elsewhere.
test-all: $(VENV)/.has-test $(VENV)/.has-models $(VENV)/.has-iree $(VENV)/.has-hexagon $(VENV)/.has-ascend
	$(BIN)/pytest --quiet --numprocesses=auto --dist=loadfile -m 'model or iree or hexagon or ascend or install'

fuzz: $(VENV)/.has-test
	PYTHONPATH=tests $(BIN)/python -m support.random_runner $(SEEDS) --write build/fuzz

docs: $(VENV)/.has-test
	PYTHONPATH=tests $(BIN)/python -m support.reference
	PYTHONPATH=tests $(BIN)/python -m support.onnx_table

bench: $(BENCH)/corpus/.built
	$(BENCH)/env/bin/pip install --quiet .
	$(BENCH)/env/bin/python benchmarks/run_all.py $(BENCH)/corpus

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

$(BENCH)/corpus/.built: benchmarks/requirements.txt
	$(PYTHON) -m venv $(BENCH)/env
	$(BENCH)/env/bin/pip install --quiet --requirement benchmarks/requirements.txt .
	$(BENCH)/env/bin/python benchmarks/corpus.py $(BENCH)/corpus
	@touch $@
