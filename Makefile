PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench

demo: $(INSTALLED)
	$(BIN)/crawlmill demo --out out

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# make bench DATAMAP=path/to/datamap-rs DOLMA=path/to/dolma
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.stages $(if $(DATAMAP),--datamap "$(DATAMAP)") $(if $(DOLMA),--dolma "$(DOLMA)")
	$(BIN)/python -m benchmarks.large

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
