# Every target sets up what it needs. `make help` lists them.
export BIN := .venv/bin
export EXTRAS := .venv-extras/bin
STAMP := $(shell echo $$(date +%Y-%m-%d/%H-%M-%S)-$$$$)
SWEEP = multirun/$(STAMP)-$@
# A test that hangs prints its stacks and ends the run.
WATCHDOG := -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true --max-worker-restart 0
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.12 --no-header --no-annotate pyproject.toml
# The targets start many interpreters, each of which would otherwise compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: $(shell awk -F: '/^[a-z-]+:/ { print $$1 }' Makefile)

help:  ## List the targets, and the measurements
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s%s\n", $$1, $$2 }' Makefile
	@awk 'FNR == 1 { gsub(/.*\/|\.sh/, "", FILENAME); printf "  %-14s%s\n", FILENAME, substr($$0, 3) }' benchmarks/*.sh

install: .venv/.installed  ## Make .venv with the pinned packages, and get the GL libraries
	@scripts/system-packages.sh gl

install-extras: install .venv-extras/.installed  ## Make .venv-extras, with lerobot, Ray and torch

.venv/.installed: pyproject.toml requirements/dev.txt
	@scripts/make-venv.sh .venv requirements/dev.txt --compile-bytecode

# Not compiled ahead: that takes minutes, and most of these modules are never imported.
.venv-extras/.installed: pyproject.toml requirements/extras.txt
	@scripts/make-venv.sh .venv-extras requirements/extras.txt

demo: install  ## Two scripted policies get the same swap; one follows it
	$(BIN)/galahad experiment=demo hydra.sweep.dir=$(SWEEP) > /dev/null
	$(BIN)/galahad video $(SWEEP) --size 512
	$(BIN)/galahad report $(SWEEP) --out $(SWEEP)

vla-demo: install-extras  ## The same with two trained networks that see and read
	$(EXTRAS)/galahad experiment=vla_demo hydra.sweep.dir=$(SWEEP) > /dev/null
	$(EXTRAS)/galahad video $(SWEEP) --size 512
	$(EXTRAS)/galahad report $(SWEEP) --out $(SWEEP)

paper: install  ## Compile the paper's parts of RUNS="FOLDER ..." in a two-column article
	$(if $(RUNS),,$(error Name the run or sweep folders, as in: make paper RUNS="FOLDER ..."))
	@scripts/system-packages.sh tex
	$(BIN)/galahad report $(RUNS) --out outputs/paper
	cd outputs/paper/for-paper && pdflatex -halt-on-error -interaction=batchmode preview.tex || \
	  { grep -A4 '^!' preview.log; exit 1; }
	@echo "Compiled: outputs/paper/for-paper/preview.pdf"

test-quick: install  ## The tests that need no simulator, whole run or server
	@scripts/system-packages.sh test
	$(BIN)/pytest $(WATCHDOG) -n 2 --dist worksteal --quick

# A third worker uses the time that the others spend waiting for servers and sandboxes.
test: test-quick  ## Those, and the tests that are marked simulator or slow
	$(BIN)/pytest $(WATCHDOG) -n 3 --dist loadfile -m '(simulator or slow) and not (long or extras)'

test-extras: install-extras  ## The tests that need torch, lerobot or Ray
	@scripts/system-packages.sh test
	$(EXTRAS)/pytest $(WATCHDOG) -n 2 --dist loadfile -m 'extras and not long'

test-long: install-extras  ## The tests among TESTS="PATH ..." that take minutes each
	$(if $(TESTS),,$(error Name files or folders, as in: make test-long TESTS=tests/sim))
	@scripts/system-packages.sh test
	$(EXTRAS)/pytest -m long -rs $(TESTS)

lint: install  ## ruff on all code, mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install  ## Build the manual into site/; a broken link or an unlisted page fails it
	$(BIN)/mkdocs build --strict

reference: install  ## Write docs/reference.md and the glossary again from the code
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m galahad.reporting.glossary > docs/glossary.md

pins: install  ## Bring requirements/ in line with pyproject.toml
	$(PIN) --extra dev --output-file requirements/dev.txt
	$(PIN) --all-extras --output-file requirements/extras.txt

measure: install  ## Repeat a measurement of the docs: NAME=one of these, and its ARGS="..."
	$(if $(wildcard benchmarks/$(NAME).sh),,$(error Give a NAME that `make help` lists, as in: make measure NAME=speed))
	OUT=multirun/$(STAMP)-$(NAME) bash -eu benchmarks/$(NAME).sh $(ARGS)
