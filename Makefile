PYTHON ?= python$(file <.python-version)
BIN = .venv/bin
INSTALL = $(BIN)/pip install --quiet --constraint deploy/constraints.txt --editable

.PHONY: demo test lint docs lock

# The whole line on this PC, with drawn slabs. ARGS="--slabs 50" passes options on.
demo: .venv/line.installed
	$(BIN)/station demo $(ARGS)

test: .venv/all.installed .venv/programs.installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/all.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/line.installed
	$(BIN)/python -m station.commissioning.manual docs/*.md
	rm -f deploy/station.example.toml
	$(BIN)/station init --config deploy/station.example.toml --plc 192.168.0.10

lock: .venv/all.installed
	$(BIN)/pip install --quiet --editable '.[cuda]'
	{ echo "# The versions that the tests pass with. Written by \`make lock\`."; \
	  $(BIN)/pip freeze --exclude-editable; } > deploy/constraints.txt

.venv/made: .python-version
	@command -v $(PYTHON) >/dev/null || { echo "There is no $(PYTHON). See docs/installing.md#python."; exit 2; }
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/line.installed: .venv/made pyproject.toml deploy/constraints.txt
	$(INSTALL) .
	touch $@

.venv/all.installed: .venv/line.installed
	$(INSTALL) '.[train,dev]'
	touch $@

# The tests check the station against other people's programs.
.venv/programs.installed: .venv/line.installed
	which chromium && which mbpoll && which shellcheck && which socat && which systemd-analyze || { \
		sudo=$$(test "$$(id -u)" = 0 || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq chromium mbpoll shellcheck socat systemd; }
	touch $@
