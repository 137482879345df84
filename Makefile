PYTHON ?= python3
BIN := .venv/bin
DEMO := .venv/demo

.PHONY: demo test test-slow test-lowest contracts contracts-newest contracts-staging bench

demo: $(DEMO)/bin/threadgate-demo
	@$(DEMO)/bin/threadgate-demo $(ARGS)

test: $(BIN)/tox
	$(BIN)/tox run

test-slow: $(BIN)/tox
	$(BIN)/tox run -e slow

test-lowest: $(BIN)/tox
	$(BIN)/tox run -e lowest,lowest-plugin

contracts: $(BIN)/tox
	$(BIN)/tox run-parallel -m contracts --parallel 2 --parallel-no-spinner

contracts-newest: $(BIN)/tox
	$(BIN)/tox run -e api-newest

contracts-staging: $(BIN)/tox
	$(BIN)/tox run -e staging -- $(ARGS)

bench: $(BIN)/tox
	$(BIN)/tox run -e bench -- $(ARGS)

$(BIN)/tox:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet tox tox-uv uv

# uv finds or fetches the Python in .python-version, the newest that the Runtime runs on.
$(DEMO)/bin/threadgate-demo: setup.cfg .python-version | $(BIN)/tox
	$(BIN)/uv venv --quiet --clear $(DEMO)
	$(BIN)/uv pip install --quiet --python $(DEMO) --editable ".[demo]"
	@touch $@
