PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN = .venv/bin
PACKAGES = $(dir $(wildcard */py.typed))
need = $(if $(shell command -v $(1)),,$(error $(1) is missing: install $(2)))

.PHONY: demo test lint install tools

demo: install
	$(BIN)/plantwatch demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy $(patsubst %/,-p plantwatch.%,$(PACKAGES))
	$(BIN)/lint-imports

install: .venv/installed
	@$(BIN)/plantwatch jars > /dev/null

# A strict editable install links each file, so it is made again when a package's folder changes.
.venv/installed: pyproject.toml $(PACKAGES) | tools
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --system-certs --python .venv --compile-bytecode --reinstall-package plantwatch \
		--editable '.[dev]' --config-settings-package plantwatch:editable_mode=strict
	touch $@

tools:
	$(call need,$(PYTHON),Python $(PYTHON_VERSION))
	$(call need,cc,a C compiler)
	$(call need,java,Java 25)
	$(if $(PLANTWATCH_JARS),,$(call need,mvn,Maven 3.10))
