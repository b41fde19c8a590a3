SUPPORTED = import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])
PYTHON ?= $(shell for p in python3 python3.12 python3.11; do $$p -c '$(SUPPORTED)' 2>/dev/null && echo $$p && break; done)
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
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]' --config-settings editable_mode=strict
	touch $@

tools:
	$(if $(PYTHON),,$(error python3 is missing or unsupported: install Python 3.11 or 3.12))
	$(call need,java,Java 17)
	$(if $(PLANTWATCH_JARS),,$(call need,mvn,Maven))
