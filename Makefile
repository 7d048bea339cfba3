# Each target sets up what it needs in $(VENV). PYTHON picks the interpreter.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BUILD := build/$(notdir $(VENV))
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: example test test-cuda13 test-setup sanitize coverage bench lint docs format install wheels test-aarch64 test-windows

example: install $(VENV)/example.done
	$(BIN)/python examples/saxpy.py

BESIDE_12 := PYTHONPATH=$(abspath $(VENV))/releases/12.9.11

test: test-cuda13
	$(BESIDE_12) $(BIN)/python -m pytest tests/gpu
	$(BESIDE_12) $(BIN)/python -m pytest -n auto $(ARGS)

# The GPU tests get a process of their own, since the others put a fake in the driver's place.
test-cuda13: test-setup
	$(BIN)/python -m pytest tests/gpu
	$(BIN)/python -m pytest -n auto $(ARGS)

test-setup: install $(VENV)/test.done $(VENV)/releases.done $(VENV)/dependants.done

bench: install $(VENV)/test.done
	$(BIN)/python -m bench $(ARGS)

# These need micromamba, on x86-64 Linux, and the last one Wine.
# PYTHONS="3.12 3.14t" asks for other versions than 3.13.
wheels: $(VENV)/build.done $(VENV)/wheels.done
	$(BIN)/python tools/platforms.py wheels

test-aarch64 test-windows: test-%: $(VENV)/build.done $(VENV)/wheels.done
	$(BIN)/python tools/platforms.py test $* -n auto --emulated $(or $(ARGS),$(EMULATED))

EMULATED = tests/structs tests/values tests/launch tests/libraries $(wildcard tests/reference/test_compare_*) \
	tests/call/test_callback_threads.py tests/call/test_kernel_arguments.py tests/modules/test_trace.py

INSTALL = $(BIN)/python -m pip install --quiet --no-build-isolation --no-deps --force-reinstall

install: $(VENV)/build.done
	$(INSTALL) -Cbuild-dir=$(BUILD) -Ccmake.define.CULEAN_WERROR=ON $(OPTIONS) .

# One build serves both sanitize and coverage. It needs GCC, and stands in for the ordinary one while the tests run.
INSTRUMENTED := $(BUILD)-instrumented
INSTRUMENTS = -Og -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all --coverage
# Under ASan, dlopen ignores its caller's run path, through which NVRTC finds its builtins.
BUILTINS := $(abspath $(INSTRUMENTED))/builtins
# Python frees little at exit, so leaks are left to tests/call/test_memory.py. STACKS=30 shows where memory came from.
STACKS ?= 0
SANITIZED = LD_PRELOAD="$$($(CC) -print-file-name=libasan.so)" LD_LIBRARY_PATH=$(BUILTINS) PYTHONMALLOC=malloc \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16:malloc_context_size=$(STACKS) \
	UBSAN_OPTIONS=print_stacktrace=1

sanitize: $(VENV)/test.done
	$(INSTALL) -Cbuild-dir=$(INSTRUMENTED) -Ccmake.build-type=Instrumented -Cinstall.strip=false \
		-Ccmake.define.CMAKE_C_FLAGS="$(INSTRUMENTS)" -Ccmake.define.CULEAN_INLINE_CALLS=OFF .
	mkdir -p $(BUILTINS)
	ln -sf $(abspath $(VENV))/lib/python*/site-packages/nvidia/cu13/lib/libnvrtc-builtins.so.* $(BUILTINS)
	find $(INSTRUMENTED) -name '*.gcda' -delete
	$(SANITIZED) $(BIN)/python -m pytest -n auto --capture=sys --sanitized $(ARGS); \
		status=$$?; $(MAKE) install; exit $$status

coverage: sanitize
	$(BIN)/python tools/line_coverage.py $(INSTRUMENTED) 90

C_FILES = $(shell find src api tests bench -name '*.[ch]')

lint: install $(VENV)/test.done $(VENV)/lint.done $(VENV)/docs.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	find src api -name '*.c' ! -name '*_windows.c' | xargs -n 4 -P "$$(nproc)" $(BIN)/clang-tidy --quiet -p $(BUILD)

docs: install $(VENV)/docs.done
	$(BIN)/mkdocs build

format: $(VENV)/lint.done
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(C_FILES)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Without their own needs, which are CUDA's libraries. Not all have wheels for 3.15 or free threading: there they may fail.
$(VENV)/dependants.done: pyproject.toml | $(BIN)/python
	$(BIN)/python tools/requirements.py dependants | xargs -d '\n' -n 1 $(BIN)/python -m pip install --quiet --no-deps --only-binary=:all: \
		|| $(BIN)/python -c "import sys, sysconfig; sys.exit(sys.version_info < (3, 15) and not sysconfig.get_config_var('Py_GIL_DISABLED'))"
	touch $@

# The earlier releases of cuda-bindings that the tests run beside.
$(VENV)/releases.done: tests/helpers/releases.py | $(BIN)/python
	$(BIN)/python tests/helpers/releases.py
	touch $@

$(VENV)/%.done: pyproject.toml | $(BIN)/python
	$(BIN)/python tools/requirements.py $* > $(VENV)/$*.txt
	$(BIN)/python -m pip install --quiet -r $(VENV)/$*.txt
	touch $@
