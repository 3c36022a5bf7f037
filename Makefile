# Each target sets up what it needs in .venv and .tools, given Python 3.11+, git and Node.

PYTHON ?= python3
PYTEST_ARGS ?= -n 3 --dist worksteal -q

BUBBLEWRAP := bubblewrap=0.11.1
LINTERS := actionlint=1.7.12 shellcheck=0.11.0 zizmor=1.23.1
SERVERS := act=0.2.87 gitea=1.25.5
FIREFOX_PACKAGES := firefox=157.0 geckodriver=0.37.1
CLAUDE := 2.1.358
OPENAPI := @octokit/openapi@24.0.0

# What needs no agent CLI, browser or server program, less the slowest.
QUICK := tests/audit/test_flips.py tests/decide tests/engine tests/evaluate tests/graders tests/report tests/sandbox \
	tests/scripted tests/skills tests/suite tests/github/choices tests/test_docs.py \
	$(addprefix tests/agents/test_,chat.py command.py faults.py prices.py setup.py streams.py) \
	$(addprefix tests/cli/test_,exit_codes.py frame.py) tests/seams/test_who_knows_what.py \
	$(addprefix --ignore=tests/engine/test_,probes.py probe_steps.py run.py shipped_controls.py) \
	$(addprefix --ignore=tests/skills/test_,cells.py real_clis.py) \
	--ignore-glob='tests/report/test_viewer*' -k "not real_gitea and not a_real_cli"

VENV := $(CURDIR)/.venv/bin
PIP := "$(VENV)/python" -m pip -qq --disable-pip-version-check
CONDA := "$(VENV)/python" scripts/install_programs.py
LOCK := "$(VENV)/uv" pip compile --quiet --universal --python-version 3.11 --generate-hashes \
	--custom-compile-command "make lock"
DONE := .tools/done
MARK = @mkdir -p $(DONE) && touch $@

export PATH := $(VENV):$(CURDIR)/.tools/bin:$(PATH)
export FLIPWATCH_CACHE ?= $(CURDIR)/.tools/cache

.PHONY: run page reference test quick mutants bench lock lint tools releases containment browser firefox

run: containment
	"$(VENV)/python" scripts/example_setup.py .tools/example
	"$(VENV)/flipwatch" audit --suite .tools/example --agent claude@$(CLAUDE) --yes
	"$(VENV)/flipwatch" run --tag smoke --agent claude --probes --reproduce

# Sorted without the suffix, so that `claude` comes before `claude-terminal`.
TIMELINES = $(sort $(basename $(wildcard docs/results/timeline/*.json)))
page: $(DONE)/flipwatch
	"$(VENV)/flipwatch" sweep $(TIMELINES:%=--from %.json) --matrix --html dist/page/index.html

reference: $(DONE)/flipwatch
	"$(VENV)/flipwatch" schema --out schemas
	"$(VENV)/python" -m scripts.write_reference

# The linters keep the processor busy while the downloads wait on the network.
test:
	@$(MAKE) --no-print-directory -j4 tools lint
	"$(VENV)/python" scripts/offline.py pytest $(PYTEST_ARGS)

quick: $(DONE)/dev containment
	"$(VENV)/python" scripts/offline.py pytest $(PYTEST_ARGS) $(QUICK)

# Firefox borrows GTK from the system, which has it once Chromium is there.
firefox: $(DONE)/dev $(DONE)/firefox browser
	FIREFOX="$(CURDIR)/.tools/conda/firefox/bin/FirefoxApp/firefox" \
		"$(VENV)/python" scripts/offline.py pytest -q tests/report/test_viewer_in_use.py

mutants: $(DONE)/mutants $(DONE)/openapi
	"$(VENV)/python" scripts/offline.py python scripts/mutants.py $(MUTANTS)

bench: $(DONE)/dev $(DONE)/openapi browser containment releases
	"$(VENV)/python" -m benchmarks $(BENCH_ARGS)

lint: $(DONE)/dev $(DONE)/programs
	"$(VENV)/ruff" check .
	"$(VENV)/ruff" format --check .
	"$(VENV)/mypy"
	"$(VENV)/lint-imports"
	.tools/bin/shellcheck .ci/run scripts/*.sh
	.tools/bin/actionlint
	.tools/bin/zizmor --offline --quiet action.yml .github/workflows

# Keeps the versions that are pinned; `make lock LOCK_ARGS=--upgrade` moves them.
lock: $(DONE)/dev
	$(LOCK) $(LOCK_ARGS) pyproject.toml requirements/build.in -o requirements/runtime.txt
	$(LOCK) $(LOCK_ARGS) requirements/conda.in -o requirements/conda.txt
	$(LOCK) $(LOCK_ARGS) requirements/dev.in -c requirements/runtime.txt -o requirements/dev.txt
	$(LOCK) $(LOCK_ARGS) requirements/mutants.in -c requirements/runtime.txt -c requirements/dev.txt \
		-o requirements/mutants.txt

tools: releases browser $(DONE)/openapi $(DONE)/dev $(DONE)/programs containment

releases: $(DONE)/flipwatch
	"$(VENV)/python" -m scripts.install_releases

# Optional: flipwatch says so when it has to run agents without bubblewrap.
containment: $(DONE)/flipwatch
	@[ "$$(uname)" != Linux ] || $(MAKE) --no-print-directory -s $(DONE)/bubblewrap || \
		echo "could not install bubblewrap; going on without it"

browser:
	@command -v chromium >/dev/null || sh scripts/install_chromium.sh

$(DONE)/venv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "needs Python 3.11+: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(MARK)

# The wheels are kept, so that tests can install flipwatch with no network.
$(DONE)/flipwatch: $(DONE)/venv requirements/runtime.txt requirements/conda.txt pyproject.toml
	$(PIP) download --require-hashes -r requirements/runtime.txt --dest .tools/wheels
	$(PIP) install --require-hashes -r requirements/runtime.txt --no-index --find-links .tools/wheels --no-compile
	$(PIP) install --no-deps --no-build-isolation --no-index --editable .
	-$(PIP) install --require-hashes -r requirements/conda.txt --no-compile
	$(MARK)

$(DONE)/dev: $(DONE)/flipwatch requirements/dev.txt
	$(PIP) install --require-hashes -r requirements/dev.txt --no-compile
	$(MARK)

$(DONE)/mutants: $(DONE)/dev requirements/mutants.txt
	$(PIP) install --require-hashes -r requirements/mutants.txt --no-compile
	$(MARK)

$(DONE)/bubblewrap: Makefile | $(DONE)/flipwatch
	$(CONDA) bubblewrap $(BUBBLEWRAP) --link bwrap
	$(MARK)

$(DONE)/programs: Makefile | containment
	$(CONDA) programs $(LINTERS) $(SERVERS) --link act actionlint gitea shellcheck zizmor
	$(MARK)

$(DONE)/firefox: Makefile | $(DONE)/flipwatch
	$(CONDA) firefox $(FIREFOX_PACKAGES) --link geckodriver
	$(MARK)

$(DONE)/openapi: Makefile
	npm install --prefix .tools/node --no-save --ignore-scripts --no-audit --no-fund --silent $(OPENAPI)
	$(MARK)
