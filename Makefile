PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint reference install

demo: install
	$(BIN)/harness run demo

test: install
	$(BIN)/pytest

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m harness.reference | diff docs/reference.md - || { echo "Run: make reference"; exit 1; }

reference: install
	$(BIN)/python -m harness.reference >docs/reference.md

install: .venv/installed

# Torch goes first, so that a build chosen with PIP_INDEX_URL or PIP_FIND_LINKS is the one kept.
.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt torch
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
