PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: $(BIN)/threadgate-demo
	@$(BIN)/threadgate-demo $(ARGS)

test: $(BIN)/tox
	$(BIN)/tox run

$(BIN)/tox:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet tox tox-uv uv

$(BIN)/threadgate-demo: setup.cfg | $(BIN)/tox
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[demo]"
	@touch $@
