PYTHON ?= python3
BIN = .venv/bin
IS_SUPPORTED = -c 'import sys; sys.exit(sys.version_info < (3, 14))'

.PHONY: demo test lint check-venv

demo: .venv/.installed .venv/.sources
	$(BIN)/streamrec demo

test: lint .venv/.sources
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A .venv may hold the user's own plugins, so it is never replaced for them.
check-venv:
	@[ ! -e .venv/pyvenv.cfg ] || $(BIN)/python $(IS_SUPPORTED) 2>/dev/null || { \
	    echo "The Python of .venv is older than 3.14, or gone. Run rm -rf .venv, then make again." >&2; exit 1; }
ifeq ($(origin PYTHON),command line)
	@[ ! -e .venv/pyvenv.cfg ] || [ "$$($(BIN)/python -V)" = "$$($(PYTHON) -V)" ] || { \
	    echo ".venv has $$($(BIN)/python -V). To use $(PYTHON), run rm -rf .venv, then make again." >&2; exit 1; }
endif

$(BIN)/pip: | check-venv
	@$(PYTHON) $(IS_SUPPORTED) || { \
	    echo "streamrec needs Python 3.14 or later, and $(PYTHON) isn't. Name one: make PYTHON=python3.14" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed

# numba's cache doesn't notice a change in a kernel that another file's kernel calls.
.venv/.sources: $(shell grep -rl --include='*.py' @kernel streamrec plugins) | $(BIN)/pip
	find streamrec plugins -name '*.nb[ic]' -delete
	touch $@
