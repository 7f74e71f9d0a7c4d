PYTHON ?= python3

# The demo has an environment of its own, so that it never waits for PyTorch.
DEMO := .venv-demo
DEV := .venv
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-quick lint docs speed bench

demo: $(DEMO)/installed
	$(DEMO)/$(BIN)/playmill train poe2 --total-timesteps 10000000

test: $(DEV)/installed
	$(DEV)/$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

test-quick: $(DEV)/installed
	$(DEV)/$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile -m "not slow"

lint: $(DEV)/installed
	$(DEV)/$(BIN)/ruff check .
	$(DEV)/$(BIN)/ruff format --check .
	$(DEV)/$(BIN)/mypy
	$(DEV)/$(BIN)/lint-imports

docs: $(DEV)/installed
	$(DEV)/$(BIN)/mkdocs build --strict

speed: $(DEV)/installed
	$(DEV)/$(BIN)/python benchmarks/speed.py --chart docs/speed.svg

bench: $(DEMO)/installed $(DEV)/installed speed
	$(DEMO)/$(BIN)/python benchmarks/poe2_training.py
	$(DEMO)/$(BIN)/python benchmarks/search.py
	$(DEMO)/$(BIN)/python benchmarks/poe2_solver.py
	$(DEMO)/$(BIN)/python benchmarks/poe2_rewards.py
	$(DEMO)/$(BIN)/python benchmarks/asteroids.py
	$(DEMO)/$(BIN)/python benchmarks/index_checks.py
	$(DEMO)/$(BIN)/python benchmarks/what_learns_soonest.py
	$(DEV)/$(BIN)/python benchmarks/python_speed.py
	$(DEV)/$(BIN)/python benchmarks/python_scores.py
	$(DEV)/$(BIN)/python -m pip install --quiet --constraint constraints.txt --requirement benchmarks/suite.txt
	$(DEV)/$(BIN)/python benchmarks/suite.py
	$(DEV)/$(BIN)/python benchmarks/world_model.py
	$(DEV)/$(BIN)/python benchmarks/self_play.py
	$(DEV)/$(BIN)/python benchmarks/resnet_speed.py
	$(DEV)/$(BIN)/python benchmarks/pixels.py
	$(DEV)/$(BIN)/python benchmarks/ranks.py
	$(DEV)/$(BIN)/python benchmarks/experiments.py
	$(DEV)/$(BIN)/python benchmarks/npp.py
	$(DEV)/$(BIN)/python benchmarks/npp_agent.py
	$(DEV)/$(BIN)/python benchmarks/balatro.py
	$(DEMO)/$(BIN)/python benchmarks/balatro_agent.py

# $(call install,ENVIRONMENT,WHAT): make the environment if there is none, and install into it.
define install
	test -d $(1)/$(BIN) || $(PYTHON) -m venv $(1)
	$(1)/$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt $(2)
	touch $(1)/installed
endef

$(DEMO)/installed: pyproject.toml constraints.txt
	$(call install,$(DEMO),--editable .)

$(DEV)/installed: pyproject.toml constraints.txt
	$(call install,$(DEV),--editable ".[dev]")
