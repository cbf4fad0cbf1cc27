PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers
LOWEST ?= .venv-lowest
LOWEST_TESTS ?= $(patsubst %,tests/test_%.py,loop_commands export sources decoding backbones encoders locks devices memory)

.PHONY: install demo test lint lowest peers bench gpu-check

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo.sh

# One thread a process: the tests' tensors are tiny, and idle threads would spin on the other processes' cores.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package ssal_cli --package benchmarks

# The loop, decoding, encoders and an export, with each dependency at the lowest version that pyproject.toml allows.
lowest: $(LOWEST)/installed
	$(LOWEST)/bin/python -m pytest $(LOWEST_TESTS)

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv pytest hypothesis
	$(LOWEST)/bin/uv pip install --python $(LOWEST)/bin/python --resolution lowest-direct --editable .
	touch $@

peers: $(PEERS)/installed

# The .pth file lends the peers ssal's packages, so that both sides run on the same torch.
$(PEERS)/installed: benchmarks/requirements.txt
	test -x $(BIN)/python || $(MAKE) install
	$(BIN)/python -m venv --clear $(PEERS)
	$(PEERS)/bin/pip install --quiet --no-deps --requirement $<
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$($(PEERS)/bin/python -c 'import site; print(site.getsitepackages()[0])')/ssal.pth"
	touch $@

bench: peers
	$(PEERS)/bin/python -m benchmarks $(ARGS)

# Installs nothing, so that it works offline: the first environment that exists is used.
gpu-check:
	$(firstword $(if $(wildcard $(PEERS)/installed),$(PEERS)/bin/python) $(wildcard $(BIN)/python) $(PYTHON)) \
		-m benchmarks.gpu_check $(ARGS)
