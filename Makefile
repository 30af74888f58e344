# Every target sets up what it needs. `make help` lists them.
BIN := .venv/bin
EXTRAS := .venv-extras/bin
STAMP := $(shell echo $$(date +%Y-%m-%d/%H-%M-%S)-$$$$)
SWEEP = multirun/$(STAMP)-$@
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.12 --no-header --no-annotate pyproject.toml
OLD_PYTHON ?= 3.8
PEERS := vla-eval==0.8.0 openpi-client==0.1.2 tensorflow-cpu==2.22.0
VLA_EVAL := .venv-peers/vla-eval/lib/python3.12/site-packages
LIVE := -m policy=misled policy.mistakes=0,1 swap=none 'task.trials=[25]' audit=positives
# A test that hangs prints its stacks and ends the run.
TEST_SECONDS := 600
WATCHDOG = -o faulthandler_timeout=$(TEST_SECONDS) -o faulthandler_exit_on_timeout=true --max-worker-restart 0
EXTRAS_TESTS := tests/policies/lerobot tests/policies/tiny_vla \
  tests/export/test_lerobot_dataset.py tests/workers/test_ray.py \
  tests/examples/test_torch_policies.py tests/examples/test_training_loop.py
# Kept apart, since diffusers needs an older huggingface-hub than .venv-extras has.
DIFFUSERS := .venv-extras/diffusers
DIFFUSERS_PINS := diffusers==0.39.0 huggingface-hub==1.33.0 importlib-metadata==10.2.0 lazy-importer==0.1.0
NOT_QUICK := --dist loadfile -m '(simulator or slow) and not (long or thorough)'
FEATURE_TESTS := tests/agents tests/battery tests/examples tests/export tests/reporting tests/tracking \
  tests/verifiers tests/video tests/diagnosis tests/alignment tests/importing tests/test_docs.py \
  $(addprefix tests/policies/,test_scripted.py test_scripted_skills.py remote/test_models.py remote/test_clients.py)
# The targets start many interpreters, each of which would otherwise compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: $(shell awk -F: '/^[a-z-]+:/ { print $$1 }' Makefile)

help:  ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-18s%s\n", $$1, $$2 }' Makefile

install: .venv/.installed  ## Make .venv with the pinned packages, and get the GL libraries
	@scripts/system-packages.sh gl

install-extras: install .venv-extras/.installed  ## Make .venv-extras, with lerobot, Ray and torch

.venv/.installed: pyproject.toml requirements/dev.txt
	@scripts/make-venv.sh .venv requirements/dev.txt --compile-bytecode

# Not compiled ahead: that takes minutes, and most of these modules are never imported.
.venv-extras/.installed: pyproject.toml requirements/extras.txt
	@scripts/make-venv.sh .venv-extras requirements/extras.txt

test-tools:
	@scripts/system-packages.sh test

demo: install  ## Two scripted policies get the same swap; one follows it
	$(BIN)/galahad experiment=demo hydra.sweep.dir=$(SWEEP) > /dev/null
	$(BIN)/galahad video $(SWEEP) --size 512
	$(BIN)/galahad report $(SWEEP) --out $(SWEEP)

vla-demo: install-extras  ## The same with two trained networks that see and read
	$(EXTRAS)/galahad experiment=vla_demo hydra.sweep.dir=$(SWEEP) > /dev/null
	$(EXTRAS)/galahad video $(SWEEP) --size 512
	$(EXTRAS)/galahad report $(SWEEP) --out $(SWEEP)

# A third worker uses the time that the others spend waiting for servers and sandboxes.
test: test-quick  ## The quick tests, and those of the simulator, the audit, the API and the command
	$(BIN)/pytest $(WATCHDOG) -n 3 $(NOT_QUICK) $(addprefix --ignore=,$(FEATURE_TESTS))

test-features: install test-tools  ## Whole runs of agents, judges, scripts, clients, diagnoses, exports, the page and W&B
	$(BIN)/pytest $(WATCHDOG) -n 2 $(NOT_QUICK) $(FEATURE_TESTS)

test-quick: install test-tools  ## The tests that need no simulator, whole run or server
	$(BIN)/pytest $(WATCHDOG) -n 2 --dist worksteal --quick

test-thorough: install test-tools  ## Costlier checks of equality, kills, agents and large reports
	$(BIN)/pytest $(WATCHDOG) -n 2 -m 'thorough and not long'

test-extras: install-extras test-tools  ## The tests of lerobot and Ray
	$(EXTRAS)/pytest $(WATCHDOG) -n 2 --dist loadfile $(EXTRAS_TESTS)

test-wheel: install  ## Install the wheel afresh, and run the demo episode outside the checkout
	scripts/check-wheel.sh

lint: install  ## ruff on all code, mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install  ## Build the manual into site/; a broken link or an unlisted page fails it
	$(BIN)/mkdocs build --strict

reference: install  ## Write docs/reference-*.md and the glossary again from the code
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m galahad.reporting.glossary > docs/glossary.md

pins: install  ## Bring requirements/ in line with pyproject.toml
	$(PIN) --extra dev --output-file requirements/dev.txt
	$(PIN) --all-extras --output-file requirements/extras.txt

paper: install  ## Compile the paper's parts of RUNS="FOLDER ..." in a two-column article
	$(if $(RUNS),,$(error Name the run or sweep folders, as in: make paper RUNS="FOLDER ..."))
	@scripts/system-packages.sh tex
	$(BIN)/galahad report $(RUNS) --out outputs/paper
	cd outputs/paper/for-paper && pdflatex -halt-on-error -interaction=batchmode preview.tex || \
	  { grep -A4 '^!' preview.log; exit 1; }
	@echo "Compiled: outputs/paper/for-paper/preview.pdf"

test-paper: install  ## Compile reports of many shapes; nothing may stick out of a column or a page
	@scripts/system-packages.sh tex
	$(BIN)/pytest -m long tests/reporting/test_paper.py

calibration: install  ## The table of docs/calibration.md
	$(BIN)/galahad experiment=calibration executor.workers=2 hydra.sweep.dir=$(SWEEP)
	$(BIN)/galahad rescore $(SWEEP) detector=settled > /dev/null
	$(BIN)/galahad rescore $(SWEEP) detector=geometric > /dev/null
	$(BIN)/python scripts/calibration_table.py $(SWEEP)

replay-armbench: install  ## Replay 69 episodes of the official pi0.5, from ARMBENCH=CLONE (docs/import.md)
	$(if $(ARMBENCH),,$(error Clone github.com/Shiraikuroko123/armbench-vla-runtime, then: make replay-armbench ARMBENCH=CLONE))
	$(BIN)/python scripts/armbench_table.py "$(ARMBENCH)" outputs/$(STAMP)-pi05-table
	$(BIN)/galahad import outputs/$(STAMP)-pi05-table/episodes.csv --out outputs/$(STAMP)-pi05 \
	  env=openpi env.seed=7 executor.workers=2

diagnosis-table: install-extras  ## The planted faults of docs/diagnose.md
	$(BIN)/python -m scripts.diagnosis_table $(SWEEP) policy=colour_reader 'task.names=[orange_juice]' \
	  env=galahad env.render_size=128 env.settle_steps=10
	$(EXTRAS)/python -m scripts.diagnosis_table $(SWEEP)-trained policy=tiny_vla 'task.names=[milk]'

calibrate-switches: install  ## The tables of every kind of switch in docs/calibration.md
	$(BIN)/python scripts/calibrate_switches.py $(SWEEP) 2
	$(BIN)/galahad -m experiment=steerability policy=skilled,skilled_stubborn sample=300 \
	  executor.workers=2 hydra.sweep.dir=$(SWEEP)-matrix

test-skills: install  ## The scripted skills on every task of the main suites
	$(BIN)/pytest -n 2 -m long tests/policies/test_scripted_skills.py

test-audit: install  ## Run and audit every schedule and detector
	$(BIN)/pytest -m long tests/audit

install-peers: install  ## vla-eval, openpi's client and TensorFlow, each in its own venv
	for peer in $(PEERS); do \
	  $(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-peers/$${peer%==*} && \
	  $(BIN)/uv pip install --quiet --python .venv-peers/$${peer%==*} $$peer typing_extensions || exit 1; \
	done

test-peers: install-peers  ## vla-eval's server, openpi's client and TensorFlow's images
	$(BIN)/pytest -m long -rP tests/peers

test-old-python: install  ## The server in one file, on Python 3.8 with only its three packages
	$(BIN)/uv venv --quiet --allow-existing --python $(OLD_PYTHON) .venv-peers/old-python
	$(BIN)/uv pip install --quiet --python .venv-peers/old-python numpy msgpack 'websockets>=13'
	STANDALONE_PYTHON=$(CURDIR)/.venv-peers/old-python/bin/python $(BIN)/pytest tests/policies/remote/test_standalone.py

test-serving: install-extras  ## Checkpoints in process and served; 1 and 4 workers; reworded tasks
	$(EXTRAS)/pytest -m long tests/policies/remote tests/sim/test_contract.py

test-parity: install-extras  ## Tiny checkpoints of each type, against lerobot's own evaluation loop
	$(BIN)/uv pip install -q --python $(EXTRAS)/python --no-deps --target $(DIFFUSERS) $(DIFFUSERS_PINS)
	PYTHONPATH=$(DIFFUSERS) $(EXTRAS)/pytest -p no:huggingface_hub -m long -rP tests/policies/lerobot/test_parity.py

test-kills: install  ## Kill a sweep of 400 episodes three times, and compare it with an unbroken one
	$(BIN)/pytest -m long tests/run/test_resume.py

test-batching: install-extras test-tools  ## The same bytes with any batch, prefix or kill; models on Ray
	$(BIN)/pytest -m long tests/run/test_prefixes.py
	$(EXTRAS)/pytest -m long tests/workers/test_ray.py

test-slurm: install  ## Preempt a job on a real Slurm of one node; needs root
	@scripts/system-packages.sh slurm
	$(BIN)/pytest -m long -rs tests/workers/test_slurm.py

test-ray-hosts: install-extras  ## Ray on two network namespaces that share no files; needs root
	@scripts/system-packages.sh hosts
	$(EXTRAS)/pytest -m long -rs tests/workers/test_ray_hosts.py

measure-verifier: install-extras  ## The tables of docs/verifier-measurements.md
	$(EXTRAS)/galahad experiment=bindings hydra.sweep.dir=$(SWEEP)
	$(EXTRAS)/galahad verify $(SWEEP) verifier/backend=local
	$(EXTRAS)/galahad $(LIVE) hydra.sweep.dir=$(SWEEP)-none
	$(EXTRAS)/galahad $(LIVE) verifier=anchored,blind verifier/backend=local hydra.sweep.dir=$(SWEEP)-live
	$(EXTRAS)/galahad report $(SWEEP)-none $(SWEEP)-live

validate-agents: install test-tools  ## The reference programs on the held-out rows; random commands
	$(BIN)/galahad experiment=validate_agents executor.workers=2 hydra.sweep.dir=$(SWEEP)
	$(BIN)/galahad experiment=validate_agents policy.program=random_commands task.trials=5 \
	  executor.workers=2 hydra.sweep.dir=$(SWEEP)-random
	$(BIN)/pytest -m long -s tests/agents

tiny-vla: install-extras  ## Train the two shipped networks again; run it again to resume
	$(EXTRAS)/python -m study full --train-only

study: install-extras  ## Train them, and make the tables of docs/study.md; run it again to resume
	$(EXTRAS)/python -m study full

test-study: TEST_SECONDS := 1500
test-study: install-extras  ## Every step of the study, at a tiny size
	$(EXTRAS)/pytest $(WATCHDOG) -m long tests/study

test-equality: install  ## All 40 main tasks against unmodified LIBERO; level memory
	$(BIN)/pytest -n 2 -m long tests/sim/test_equality.py tests/sim/test_absolute.py tests/sim/test_memory.py tests/bench

bench: install  ## The tables of docs/speed.md
	$(BIN)/galahad bench --markdown

bench-throughput: install  ## Whole runs with a stand-in for a large model; what audit=sample adds
	$(BIN)/galahad bench --throughput --markdown
	$(BIN)/galahad bench --audit --markdown

bench-vla-eval: install-extras install-peers  ## One episode and a whole run, against vla-eval's own
	$(EXTRAS)/python scripts/bench_vla_eval.py $(VLA_EVAL)
	$(EXTRAS)/python scripts/bench_vla_eval_sharded.py $(VLA_EVAL)

bench-report: install  ## Reports and W&B logging at 2,000 and 20,000 rows
	$(BIN)/python -m scripts.bench_report

bench-evaluator: install  ## What a warm Evaluator adds to a call and to a query; its memory
	$(BIN)/python scripts/bench_evaluator.py

bench-workers: install  ## Two workers against one; time, memory and resuming as a run grows
	$(BIN)/python scripts/bench_workers.py
