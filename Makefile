PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo lab test test-install export outputs docs reference benchmark gpu-check

demo: .venv/.installed
	$(BIN)/tfga demo

test: .venv/.installed-dev
	$(BIN)/python scripts/check_exports.py
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 MPLBACKEND=agg $(BIN)/nbdev_test --n-workers 2
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2

test-install: | $(BIN)/pip
	$(BIN)/python scripts/check_install.py

lab: .venv/.installed
	$(BIN)/pip install -q -c constraints.txt -e ".[lab]"
	find nbs -name "*.ipynb" -exec $(BIN)/jupyter trust --log-level=WARN {} + >/dev/null  # or saved players stay empty
	$(BIN)/jupyter lab nbs/index.ipynb

docs: .venv/.installed-dev
	@command -v quarto >/dev/null || { echo "The site needs Quarto; install it from quarto.org or conda-forge."; exit 1; }
	PATH="$(CURDIR)/$(BIN):$$PATH" nbdev-docs

export: .venv/.installed-dev
	$(BIN)/nbdev-export

outputs: .venv/.installed-dev
	$(BIN)/python scripts/save_outputs.py

benchmark: reference
	$(BIN)/python benchmarks/mossformer2.py

gpu-check: reference
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'This torch sees no CUDA GPU.')"
	$(BIN)/pytest tests/test_gpu.py
	$(BIN)/python benchmarks/train_step.py
	$(BIN)/python benchmarks/mossformer2.py --seconds 2

# MossFormer2 by its makers, the oracle for parity and speed. Its own requirements are heavy and not needed.
reference: .reference/clearvoice
.reference/clearvoice: | .venv/.installed-dev
	$(BIN)/pip install -q --no-deps --target .reference clearvoice==0.1.2 torchinfo einops rotary-embedding-torch==0.8.3

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: settings.ini pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/.installed-dev: settings.ini pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@ .venv/.installed
