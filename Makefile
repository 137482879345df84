PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow contracts contracts-newest bench

demo: $(BIN)/threadgate-demo
	@$(BIN)/threadgate-demo $(ARGS)

test: $(BIN)/tox
	$(BIN)/tox run

test-slow: $(BIN)/tox
	$(BIN)/tox run -e slow

contracts: $(BIN)/tox
	$(BIN)/tox run-parallel -m contracts --parallel 2 --parallel-no-spinner

contracts-newest: $(BIN)/tox
	$(BIN)/tox run -e api-newest

bench: $(BIN)/tox
	$(BIN)/tox run -e bench -- $(ARGS)

$(BIN)/tox:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet tox tox-uv uv

$(BIN)/threadgate-demo: setup.cfg | $(BIN)/tox
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[demo]"
	@touch $@
