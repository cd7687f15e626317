PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: demo test test-slow lint setup

demo: setup  ## Serve a generated shop. ARGS='--port 8001' passes options on.
	$(BIN)/imcat demo $(ARGS)

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=3 --dist=worksteal $(ARGS)

test-slow:
	$(MAKE) test ARGS="-m slow $(ARGS)"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
