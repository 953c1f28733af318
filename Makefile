PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
READY := .venv/installed

.PHONY: build test test-all test-quick lint tools benchmark clean

# Builds every target whose toolchain is here, and checks the CPU kernels' numbers from C++.
build: $(READY)
	$(BIN)/orchestrate build
	examples/check_kernels/run.sh generated/cpu

test: $(READY) .tools/tile-kernels
	$(BIN)/python -m pytest -n auto --dist loadgroup -m 'not slow' $(PYTEST_ARGS)

test-all: test
	$(BIN)/python -m pytest -n auto --dist loadgroup -m slow $(PYTEST_ARGS)

# Only the tests that need no compiler and no tilelang.
test-quick: $(READY)
	$(BIN)/python -m pytest -n auto --no-toolchain

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(READY)
	$(BIN)/python -m benchmarks $(BENCHMARKS)

clean: $(READY)
	$(BIN)/orchestrate clean

# What some tests need beyond `make test`, which skips them otherwise.
tools: .tools/tile-kernels

-include tools/*.mk

# torch comes first and pinned, so that tilelang does not pull in whichever is newest.
# ml_dtypes 0.7.0 makes every import of tilelang a quarter slower.
$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) tilelang==0.1.16 ml_dtypes==0.6.0 --editable '.[tilelang,torch,store,dask,dev]'
	$(BIN)/python -m compileall -q orchestrator
	touch $@

# Other people's kernels, for the tests.
.tools/tile-kernels: | $(READY)
	$(PIP) --no-deps --upgrade --target $@.partial tile-kernels==1.0.0
	mv $@.partial $@
