# `make demo` and `make test` set up all that they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo flip robot teach test versions setup lint

demo: $(READY)
	$(BIN)/maskteach train --lesson walk
	$(BIN)/python evaluate.py

flip: .venv/.ready-mujoco
	$(BIN)/maskteach train --lesson pup-flip
	$(BIN)/python evaluate.py --episodes 20 --gif flip.gif

robot: .venv/.ready-mujoco
	$(BIN)/maskteach train --lesson pup-trot
	$(BIN)/python evaluate.py --gif robot.gif

teach: $(READY)
	$(BIN)/maskteach teach --lesson walk

test: lint
	bash .ci/system-packages
	$(BIN)/python -m compileall -q maskteach walker_env
	$(BIN)/pytest -n 2 --dist worksteal

# The quick tests on the lowest versions that pyproject.toml allows, and on the newest of all with this Python.
NEWEST ?= python3.13
versions: $(READY)
	$(BIN)/pip install --quiet uv
	bash .ci/versions lowest-direct $(BIN)/python
	bash .ci/versions highest $(NEWEST)

lint: .venv/.ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: $(READY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "maskteach needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(READY): pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[window,plot]'
	touch $@

.venv/.ready-mujoco: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[mujoco]'
	touch $@

.venv/.ready-dev: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ $(READY)
