PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$(PATH):/usr/sbin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock

.PHONY: help demo test lint e2e chaos bench generate lock programs

help:  ## List the targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile

demo: .venv/base  ## Enrich a few sample files, then search them
	@$(BIN)/python tools/install_programs.py demo
	@sh examples/demo/run

test: lint programs  ## Lint, types, and all tests that need no cluster
	.tools/bin/actionlint
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: .venv/dev  ## ruff, strict mypy and the import contracts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

e2e: programs  ## Build the image and test it in a throw-away cluster
	tools/cluster/e2e

chaos: programs  ## 200 faults over 50,000 files, checked against a model
	$(BIN)/python -m tests.chaos

bench: programs .venv/peers  ## Every benchmark beside its peers, one after another
	$(BIN)/python -m benchmarks

generate: .venv/dev  ## Rewrite crds/ and docs/resources.md from the models
	$(BIN)/python -m enrichd_operator.generate

lock: $(BIN)/uv  ## Pin the dependencies in requirements.lock
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate --output-file requirements.lock pyproject.toml

programs: .venv/dev
	@$(BIN)/python tools/install_programs.py test

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/base: pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing enrichd into .venv"
	@$(INSTALL) --compile-bytecode --editable .
	@touch $@

.venv/dev: pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing enrichd, its extras and the test tools into .venv"
	@$(INSTALL) --compile-bytecode --editable '.[all]' --group dev
	@touch $@ .venv/base

# The peers stay out of the lock, which they would hold back. Pixeltable has pins enough to need its own Python.
.venv/peers: .venv/dev
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --group bench
	@$(BIN)/python tools/install_programs.py bench
	@$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .tools/pixeltable
	@$(BIN)/uv pip install --quiet --compile-bytecode --python .tools/pixeltable pixeltable pillow pypdfium2
	@touch $@
