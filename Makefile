PYTHON ?= python$(shell cat .python-version)
PEERS_PYTHON ?= python3.14
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/python $(PIP) -c .ci/constraints.txt
# Where Python may not cache bytecode, every process would compile the source again.
COMPILE := $(BIN)/python -m compileall -q src

EXPERIMENTS := sobolev figure4_fitted gaussian calibrated calibrated_gaussian panel robustness \
	covariates covariates_small adjustment families families_power exposed everyday everyday_size \
	series series_short two_series two_series_short series_power \
	competitors competitors_paper competitors_published
PAPER_SCRIPTS := overview normal_limit rates sharp_testing sharp_estimation ridge lemmas iterations \
	stops cost null_moments error_bounds ridge_penalty fit_settings figures bootstrap_readings
VALIDATION_SCRIPTS := panel_means competitors small_p checks bands
SCRIPTS := $(VALIDATION_SCRIPTS:%=validation.%) $(PAPER_SCRIPTS:%=paper.%) pages

# `make figures replications=100` means the same as ARGS="replications=100".
GIVEN := $(foreach NAME,$(.VARIABLES),$(if $(filter command,$(origin $(NAME))),$(NAME)))
OPTIONS := $(strip $(ARGS) $(foreach NAME,$(filter-out ARGS PYTHON PEERS_PYTHON,$(GIVEN)),'$(NAME)=$($(NAME))'))

# Runs an experiment as it stands and makes its output the reference.
reference = $(BIN)/kernstop run experiment=$(1) && mkdir -p results/$(1) && \
	cp $(addprefix results/runs/$(1)/,summary.csv timing.csv figure.png) results/$(1)/

.PHONY: figures test validate lint docs paper bench
# Panel (f) and the benchmarks are timings, which other jobs would disturb.
.NOTPARALLEL:

figures: .venv/base
	$(COMPILE)
	$(if $(OPTIONS),set -f; $(BIN)/kernstop run $(OPTIONS),$(call reference,sobolev))
	$(if $(OPTIONS),,$(BIN)/python -m experiments.paper.figures)

test: .venv/dev
	$(COMPILE)
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow" $(OPTIONS)

validate: .venv/dev
	$(COMPILE)
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow $(OPTIONS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/dev
	rm -rf build/docs && mkdir -p build/docs
	tar -cf - --exclude runs --exclude '*.py*' --exclude mkdocs.yml *.md docs results experiments/paper/published \
		| tar -xf - -C build/docs
	$(BIN)/mkdocs build --strict --config-file docs/mkdocs.yml

paper: .venv/base
	$(if $(OPTIONS),$(error make paper takes no settings; docs/reproduction.md gives each part's command))
	for name in $(EXPERIMENTS); do $(call reference,$$name) || exit 1; done
	for name in $(SCRIPTS); do $(BIN)/python -m experiments.$$name || exit 1; done

bench: .venv/dev .venv/peers/ready
	$(COMPILE)
	set -f; $(BIN)/python -m experiments.benchmarks $(OPTIONS)
	$(if $(OPTIONS),,$(BIN)/python -m experiments.pages)

# An environment cannot move to another Python.
.venv/python-version: .python-version
	$(PYTHON) -m venv --clear .venv
	cp $< $@

.venv/base: .venv/python-version pyproject.toml .ci/constraints.txt
	$(INSTALL) -e .
	touch $@

.venv/dev: .venv/base
	$(INSTALL) -e '.[dev]'
	touch $@

# pyGAM supports neither our Python nor our SciPy, and hyppo's Numba not our NumPy. So the peers have
# an environment of their own, and the benchmarks skip any that does not install.
.venv/peers/ready: .venv/base
	-$(PEERS_PYTHON) -m venv .venv/peers && .venv/peers/bin/python $(PIP) --group peers && touch $@
