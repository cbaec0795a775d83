# Each target does all its own set-up, given Python 3.11 or newer and a C compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile

PACKAGES := tmkit backends plugins
NATIVE_SOURCES := $(shell find $(PACKAGES) -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' -o -name '*.[ch]')
# Every .pyx becomes one extension beside it.
UNBUILT := $(strip $(foreach pyx,$(filter %.pyx,$(NATIVE_SOURCES)),\
	$(if $(wildcard $(pyx:.pyx=).*.so),,$(pyx))))

# Bytecode is written at the first import: most of the libraries' modules never have one.
unexport PYTHONDONTWRITEBYTECODE

# The kernels compile while the libraries install and mypy runs. Several goals run in turn.
ifeq ($(word 2,$(MAKECMDGOALS)),)
MAKEFLAGS += -j2
endif

.PHONY: demo test lint style-and-types sanitize floors asv always

demo: $(VENV)/tmkit $(VENV)/libraries-demo
	$(BIN)/python docs/demo.py

test: lint $(VENV)/bytecode
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/tmkit style-and-types
	$(BIN)/lint-imports

style-and-types: $(VENV)/libraries-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(shell find $(PACKAGES) asv_bench/ptx asv_bench/studies docs tests -name '*.[ch]')
	$(BIN)/mypy

# This builds its own copy of the code, so any environment that has the dev extra will do.
sanitize: $(if $(wildcard $(BIN)/pytest),,$(VENV)/tmkit $(VENV)/libraries-dev)
	$(BIN)/python tests/support/sanitize.py

# The tests on the oldest libraries that pyproject.toml allows, which have wheels for Python 3.11.
# The gpu extra needs a newer torch than the torch extra, and so an environment of its own. The
# older torch brings a Triton that is too old; without one, its tests are skipped.
OLD := $(VENV)-floors
floors:
	$(MAKE) VENV=$(OLD) $(OLD)/tmkit $(OLD)/floors-cpu
	$(OLD)/bin/python -m pip uninstall --quiet --yes triton
	$(OLD)/bin/pytest -n 2 --dist worksteal
	$(MAKE) VENV=$(OLD)-gpu $(OLD)-gpu/tmkit $(OLD)-gpu/floors-gpu
	$(OLD)-gpu/bin/pytest -n 2 tests/backends/triton tests/benchmarks/test_gpu_study.py

# Imports what the tests import while mypy runs, or each test worker would compile it all.
$(VENV)/bytecode: $(VENV)/tmkit $(VENV)/libraries-dev
	@$(BIN)/pytest --collect-only > /dev/null || true
	@touch $@

# See docs/internals/tracking.md. asv builds each commit by itself, in an environment of its own.
ARGS ?= run
asv: $(VENV)/libraries-bench | $(HOME)/.asv-machine.json
	cd asv_bench && $(abspath $(BIN))/asv $(ARGS)

$(HOME)/.asv-machine.json: | $(VENV)/libraries-bench
	$(BIN)/asv machine --yes --config asv_bench/asv.conf.json

# An editable install compiles the extensions in place. It has a job for every core, and so yields
# to the steps beside it, which have one.
$(VENV)/tmkit: pyproject.toml setup.py $(NATIVE_SOURCES) $(if $(UNBUILT),always) | $(BIN)/pip
	nice $(PIP_INSTALL) --no-deps --editable .
	@touch $@

# The stem names an extra. The file lists its requirements and tmkit's own, once they are installed.
# Development takes the newest Triton: a CUDA build of torch 2.13 pins 3.7, whose compiler uses
# `ast` in a way that Python 3.13 deprecates. The pin is for torch.compile, which tmkit never calls.
$(VENV)/libraries-%: pyproject.toml | $(BIN)/pip
	@$(BIN)/python -c 'import tomllib; project = tomllib.load(open("$<", "rb"))["project"];\
		print(*project["dependencies"], *project["optional-dependencies"]["$*"], sep="\n")' > $@.txt
	$(PIP_INSTALL) --requirement $@.txt
	$(if $(filter dev,$*),$(PIP_INSTALL) --no-deps --upgrade "$$(grep ^triton $@.txt)")
	@mv $@.txt $@

$(VENV)/floors-%: pyproject.toml tests/support/floors.py | $(BIN)/pip
	$(BIN)/python tests/support/floors.py $* > $@.txt
	$(PIP_INSTALL) --only-binary :all: --requirement $@.txt
	@mv $@.txt $@

# The pip that comes with Python 3.11 takes half as long again to install the libraries.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(\
		"tmkit needs Python 3.11 or newer. Name one with: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) --upgrade pip
