# Every target creates .venv when it needs it. PYTHON picks the interpreter (3.11 or later).
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
PROFILE ?= cpu
OUTPUT ?= outputs

BIN := $(CURDIR)/.venv/bin
KG_FLAG := $(if $(KG),--kg "$(KG)")
INSTALLED := .venv/installed
NOTEBOOKS := $(sort $(wildcard notebooks/*.ipynb))
WHOLE_REPORTS := $(if $(filter output-sync,$(.FEATURES)),--output-sync)
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-package test-notebooks lint test-chat test-bundled lab notebooks reproduce publish case-studies bench

demo: $(INSTALLED)
	@mkdir -p "$(OUTPUT)/demo"
	@for notebook in $(NOTEBOOKS); do echo "Running $$notebook"; \
		"$(BIN)/papermill" --log-level WARNING -p output_dir "$(OUTPUT)" \
			$$notebook "$(OUTPUT)/demo/$$(basename $$notebook)" || exit 1; done
	@echo "The executed notebooks are in $(OUTPUT)/demo/. Read them with: make lab"

# The tests' models are too small to gain from threads, so processes run side by side, with one thread each.
# Where a test asks for more, the idle ones must sleep, not spin.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(MAKE) --jobs 3 $(WHOLE_REPORTS) lint test-package test-notebooks

test-package: $(INSTALLED)
	"$(BIN)/pytest" tests --numprocesses 2 --dist loadfile

# ONLY="00 03" picks some notebooks, here and in `make notebooks`.
test-notebooks: $(INSTALLED)
	"$(BIN)/python" notebooks/manage.py check $(ONLY)

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# Narration through a real chat server on this machine. It downloads a model of 135 M weights.
test-chat: $(INSTALLED)
	"$(BIN)/pip" install --quiet --constraint constraints.txt "transformers[serving]"
	"$(BIN)/pytest" tests/test_chat.py -m chat_server

# The bundled model itself. It downloads RoBERTa-large; KG is the graph that it was trained on.
test-bundled: $(INSTALLED)
	KG="$(KG)" "$(BIN)/pytest" tests/test_bundled.py -m large_model

lab: $(INSTALLED)
	"$(BIN)/jupyter" lab

notebooks: $(INSTALLED)
	"$(BIN)/python" notebooks/manage.py refresh $(ONLY)

reproduce: $(INSTALLED)
	"$(BIN)/python" -m reproduction.reproduction --profile "$(PROFILE)" --output-dir "$(OUTPUT)" $(KG_FLAG)

publish: $(INSTALLED)
	"$(BIN)/python" -m reproduction.published "$(OUTPUT)" notebooks/outputs

# Notebook 04's stored results. It trains the two systems of Table 7.
case-studies: $(INSTALLED)
	"$(BIN)/python" -m reproduction.case_studies --output-dir "$(OUTPUT)" $(KG_FLAG)

bench: $(INSTALLED)
	"$(BIN)/python" -m benchmarks $(KG_FLAG) $(ROWS)

$(INSTALLED): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed: make PYTHON=/path/to/python"; exit 1; }
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	@# pip would compile on one core, and the libraries' own tests too. A few files are not valid Python.
	@"$(BIN)/python" -m compileall -qq -j 0 -x '/tests/' .venv/lib > /dev/null 2>&1 || true
	@touch $@
