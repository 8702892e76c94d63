PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
KERNEL := $(wildcard pkcore/kernel/*.pxi pkcore/kernel/*.pyx pkcore/kernel/*.h pkcore/*.pxd pkcore/include/*.h)

.PHONY: demo test lint install bench schemas clean

demo: $(INSTALLED)
	$(BIN)/pytest --pkvalid data/phenobarbital/suite.toml --pkvalid-report=report

test: $(INSTALLED)
	$(BIN)/pytest -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $$(git ls-files '*.pyx' '*.pxi' '*.pxd')
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

# SHARED is the folder of workloads and the yardstick: see docs/performance.md.
SHARED ?= ../shared
bench: $(INSTALLED)
	$(BIN)/python benchmarks/yardstick.py $(SHARED)
	$(BIN)/python benchmarks/peers.py $(SHARED)
	$(BIN)/python benchmarks/interfaces.py $(SHARED)

schemas: $(INSTALLED)
	for name in suite results; do $(BIN)/pkvalid schema $$name > docs/schemas/$$name.json; done

clean:
	rm -rf .venv build report *.egg-info pkcore/kernel/*.so

$(INSTALLED): pyproject.toml setup.py $(KERNEL)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
