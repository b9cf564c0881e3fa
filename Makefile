PYTHON ?= python3
BIN := .venv/bin
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/refgame benchmark --dataset shapes

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# A .venv whose Python is too old, or gone, is made again.
ifneq ($(shell $(BIN)/python $(IS_RECENT) 2>/dev/null && echo usable),usable)
.PHONY: $(BIN)/pip .venv/installed .venv/installed-dev
endif

$(BIN)/pip:
	@$(PYTHON) $(IS_RECENT) || { echo "refgame needs Python 3.11 or later: try make PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

# The two stamps keep pip, and so the network, out of every run but the first.
.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch .venv/installed $@
