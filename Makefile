# Each target sets up what it needs in $(VENV). PYTHON picks the interpreter.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
BUILD := build/$(notdir $(VENV))
export PATH := $(BIN):$(PATH)

.PHONY: example test bench lint format install

example: install $(VENV)/example.done
	$(BIN)/python examples/saxpy.py

# The GPU tests get a process of their own, since the others put a fake in the driver's place.
test: install $(VENV)/test.done
	$(BIN)/python -m pytest tests/gpu
	$(BIN)/python -m pytest -n auto $(ARGS)

bench: install $(VENV)/test.done
	$(BIN)/python -m bench $(ARGS)

install: $(VENV)/build.done
	$(BIN)/python -m pip install --quiet --no-build-isolation --no-deps --force-reinstall \
		-Cbuild-dir=$(BUILD) -Ccmake.define.CULEAN_WERROR=ON $(OPTIONS) .

C_FILES = $(shell find src tests bench -name '*.[ch]')

lint: install $(VENV)/test.done $(VENV)/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	find src -name '*.c' | xargs -n 4 -P "$$(nproc)" $(BIN)/clang-tidy --quiet -p $(BUILD)

format: $(VENV)/lint.done
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(C_FILES)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.done: pyproject.toml | $(BIN)/python
	$(BIN)/python tools/requirements.py $* > $(VENV)/$*.txt
	$(BIN)/python -m pip install --quiet -r $(VENV)/$*.txt
	touch $@
