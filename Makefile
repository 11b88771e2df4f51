PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint

# The whole line on this PC, with drawn slabs. ARGS="--slabs 50" passes options on.
demo: .venv/line.installed
	$(BIN)/station demo $(ARGS)

test: .venv/all.installed .venv/programs.installed
	$(BIN)/pytest $(ARGS)

lint: .venv/all.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/line.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/all.installed: .venv/line.installed
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	touch $@

# The tests check the station against other people's programs.
.venv/programs.installed: .venv/line.installed
	which chromium && which mbpoll && which shellcheck && which socat && which systemd-analyze || { \
		sudo=$$(test "$$(id -u)" = 0 || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq chromium mbpoll shellcheck socat systemd; }
	touch $@
