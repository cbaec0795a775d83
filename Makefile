# Each target does all its own set-up, given Python 3.11 or newer and a C compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TOOLS := .venv-tools-$(notdir $(PYTHON))
INSTALL := pip install --quiet --no-compile
PIP_INSTALL := $(BIN)/python -m $(INSTALL)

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

.PHONY: demo test lint style-and-types docs dist release-check asv always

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

docs: $(VENV)/tmkit $(VENV)/libraries-docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env docs build/site

# An sdist, and from it a wheel for PYTHON. A CC that links with an older glibc gives a wider tag.
dist: $(TOOLS)/tools
	$(TOOLS)/bin/python -m tests.release.dist

# The stages are in noxfile.py. ARGS=--list names them, and ARGS="-s oldest" runs one.
release-check: $(TOOLS)/tools
	$(TOOLS)/bin/nox $(ARGS)

# Imports what the tests import while mypy runs, or each test worker would compile it all.
$(VENV)/bytecode: $(VENV)/tmkit $(VENV)/libraries-dev
	@$(BIN)/pytest --collect-only > /dev/null || true
	@touch $@

# asv builds each commit by itself, in an environment of its own.
asv: $(VENV)/libraries-bench | $(HOME)/.asv-machine.json
	cd asv_bench && $(abspath $(BIN))/asv $(or $(ARGS),run)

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
	@$(BIN)/python -m tests.support.requirements $* > $@.txt
	$(PIP_INSTALL) --requirement $@.txt
	$(if $(filter dev,$*),$(PIP_INSTALL) --no-deps --upgrade "$$(grep ^triton $@.txt)")
	@mv $@.txt $@

$(TOOLS)/tools: pyproject.toml | $(TOOLS)/bin/pip
	$(TOOLS)/bin/python -m $(INSTALL) --group release
	@touch $@

# The pip that comes with Python 3.11 takes half as long again to install the libraries.
$(BIN)/pip $(TOOLS)/bin/pip: %/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(\
		"tmkit needs Python 3.11 or newer. Name one with: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv $*
	$*/bin/python -m $(INSTALL) --upgrade pip
