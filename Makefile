BIN := .venv/bin
# The first of these that is new enough. Apple's own python3 is not.
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11 python3.14; do \
	$$name $(NEW_ENOUGH) 2>/dev/null && echo $$name && break; done)

.PHONY: run test lint compare python

run: .venv/installed-run
	@# Exit 1 says that the model did not solve the task, and such a run replays like any other.
	$(BIN)/miniagent run tasks/parse_date_verbose --budget 8000 --strategy layered $(ARGS) || [ $$? -eq 1 ]
	$(BIN)/miniagent replay "$$(ls -t traces/*.jsonl | head -n 1)"

compare: .venv/installed-run
	$(BIN)/python -m tools.compare_agents $(ARGS)

test: .venv/installed-test
	@# Many tests start miniagent anew, which compiles it each time where Python may not write bytecode.
	@$(BIN)/python -m compileall -q miniagent
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict miniagent
	$(BIN)/lint-imports

# A .venv that an older Python made can install nothing, so it is made again.
python:
	@if ! $(BIN)/python $(NEW_ENOUGH) 2>/dev/null; then \
		if [ -z "$(PYTHON)" ] || ! $(PYTHON) $(NEW_ENOUGH); then \
			echo "miniagent needs Python 3.11 or later. Install it (on a Mac: brew install python)," \
				"or name it with PYTHON=/path/to/python." >&2; \
			exit 2; \
		fi; \
		$(PYTHON) -m venv --clear .venv; \
	fi

.venv/installed-run: pyproject.toml | python
	@echo "Installing miniagent and its model server in .venv. The model itself is downloaded on first use."
	$(BIN)/python -m pip install --quiet -e '.[llama]'
	@touch $@

.venv/installed-test: pyproject.toml | python
	$(BIN)/python -m pip install --quiet -e '.[dev,mlx,llama,proxy,cluster,mcp]'
	@touch $@
