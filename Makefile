PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal
PEERS ?= bench/.venv

.PHONY: demo test test-heavy test-slow lint reference docs freeze leaderboard leaderboard-check site install bench bench-growth

demo: install
	$(BIN)/harness run demo

test: install
	$(PYTEST)

test-heavy: install
	$(PYTEST) -m heavy

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m harness.cli.reference | diff docs/reference.md - || { echo "Run: make reference"; exit 1; }
	$(BIN)/python docs/python_api.py | diff docs/python-api.md - || { echo "Run: make reference"; exit 1; }

reference: install
	$(BIN)/python -m harness.cli.reference >docs/reference.md
	$(BIN)/python docs/python_api.py >docs/python-api.md

# Its search needs a server, such as `.venv/bin/mkdocs serve`.
docs: install
	$(BIN)/mkdocs build

# CONTRIBUTING.md says when to run it, and what it refuses.
freeze: install
	OMP_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m compatibility.freeze

# docs/performance.md describes CASES and OPTIONS.
bench: install $(PEERS)/installed
	@$(BIN)/python bench/run.py --peers $(PEERS) $(OPTIONS) $(CASES)

bench-growth: install
	@$(BIN)/python bench/run.py --set $@ $(OPTIONS) $(CASES)

# The peers cap numpy, xarray and transformers, so they cannot share our environment.
$(PEERS)/installed: bench/peers.txt
	test -x $(PEERS)/bin/python || $(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet -c bench/peers.txt torch
	$(PEERS)/bin/python -m pip install --quiet -r bench/peers.txt
	touch $@

# The committed records join those of earlier runs, so only cells that neither has are scored.
SCORED = $(foreach folder,results/open leaderboard,$(dir $(wildcard $(folder)/manifest.json)))
leaderboard: install
	test -z "$(strip $(SCORED))" || $(BIN)/harness leaderboard $(SCORED) --out results/open >/dev/null
	$(BIN)/harness run suites/open.yaml --out results/open
	$(BIN)/harness leaderboard results/open --out leaderboard --compact >/dev/null
	$(BIN)/python leaderboard/head.py

leaderboard-check: install
	$(BIN)/harness leaderboard leaderboard --check --current

site: install
	$(BIN)/harness leaderboard leaderboard --out results/site >/dev/null

install: .venv/installed

# Torch goes first, so that a build chosen with PIP_INDEX_URL or PIP_FIND_LINKS is the one kept.
.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt torch
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
