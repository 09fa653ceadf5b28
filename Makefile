# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV := .venv
OLDEST_PYTHON ?= python3.10
OLDEST_VENV := .venv-oldest
KERAS_VENV := .venv-keras
PYTORCH_VENV := .venv-pytorch
HUB_VENV := .venv-hub
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
ROUTED_BOARDS := ulx3s-85f ulx3s-25f icepi-zero
OLDEST_TESTS := --deselect tests/cli/test_inspect.py::test_compile_plans_for_a_board \
	$(patsubst %,tests/cli/test_%.py,arrays classes inspect page pictures run) \
	$(patsubst %,tests/host/api/test_%.py,calls context memory model_operations quant tensor) \
	$(patsubst %,tests/host/model/test_%.py,arguments detection file streams) \
	$(patsubst %,tests/host/transports/test_%.py,pynq serial)

.PHONY: demo test test-oldest lint bench test-long corpus soak proofs mutate coverage routes board-times tables figures report-picture keras pytorch minilm resnet18 onnx-operators clean

demo: $(VENV)/.runtime
	$(BIN)/polaris demo

test: $(VENV)/.dev
	$(PYTEST)

# The host's quick tests and the demo, on the Python, NumPy and Pillow of a PYNQ.
test-oldest: $(OLDEST_VENV)/.test
	$(OLDEST_VENV)/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(OLDEST_TESTS)
	$(OLDEST_VENV)/bin/polaris demo

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/pyright --pythonpath $(BIN)/python

bench: $(VENV)/.dev
	$(BIN)/polaris bench

# The long tests that have no target of their own.
test-long: $(VENV)/.dev
	$(PYTEST) --long -m long -k 'not test_soak and not test_whole_corpus' --ignore tests/formal --ignore tests/pretrained

# Every model in the folder POLARIS_CORPUS, on the RTL.
corpus: $(VENV)/.dev
	POLARIS_NO_SKIP=1 $(PYTEST) --long -k test_whole_corpus tests/host/model/test_corpus.py

soak: $(VENV)/.dev
	$(PYTEST) --long -k test_soak tests/host/api/test_random_programs.py

proofs: $(VENV)/.dev
	$(PYTEST) --long tests/formal

mutate: $(VENV)/.dev
	$(BIN)/python -m tools.mutation
	$(BIN)/python -m tools.mutation --config small-frugal

coverage: $(VENV)/.dev
	$(BIN)/python -m tools.coverage

# Places and routes the core and the boards, into build/.
routes: route-core route-ethernet $(ROUTED_BOARDS:%=route-%)

route-core: $(VENV)/.dev
	$(BIN)/polaris timing --output build/core

route-ethernet: $(VENV)/.dev
	$(BIN)/polaris build --board ulx3s-85f --link ethernet -o build/ulx3s-85f-ethernet

route-%: $(VENV)/.dev
	$(BIN)/polaris build --board $*

board-times: $(VENV)/.dev
	$(BIN)/python -m tools.board_times

# Rewrites the docs' tables of registers and commands, and the API reference.
tables: $(VENV)/.dev
	$(BIN)/python -m tools.isa_tables
	$(BIN)/python -m tools.api_reference

# Runs ONNX's node tests on the RTL, and rewrites the docs' table of ONNX operators with the outcome.
onnx-operators: $(VENV)/.dev
	$(BIN)/python -m tools.onnx_operators

# Measures everything, and rewrites the docs' tables of networks and their chart. Status 1 is a missed target.
figures: $(VENV)/.dev
	mkdir -p build
	$(BIN)/polaris bench --json > build/bench.json || test $$? = 1
	$(BIN)/python -m tools.performance build/bench.json

# Needs Chromium on PATH.
report-picture: $(VENV)/.dev
	$(BIN)/python -m tools.report_picture docs/report.png

# TensorFlow is large, and has its own ideas about versions, so it gets an environment of its own.
keras:
	$(PYTHON) -m venv $(KERAS_VENV)
	$(KERAS_VENV)/bin/python -m pip install --quiet --editable . tensorflow scikit-learn
	$(KERAS_VENV)/bin/python examples/keras_to_polaris.py build/keras

# So does PyTorch, at versions that are known to work together.
pytorch:
	$(PYTHON) -m venv $(PYTORCH_VENV)
	$(PYTORCH_VENV)/bin/python -m pip install --quiet --editable . \
		torch==2.13.0 litert-torch==0.10.0 ai-edge-quantizer==0.10.0 scikit-learn
	$(PYTORCH_VENV)/bin/python examples/pytorch_to_polaris.py build/pytorch

# These two download a model from Hugging Face, and hold the device to ONNX Runtime's result.
minilm: $(HUB_VENV)/.ready
	$(HUB_VENV)/bin/python -m pytest --long --capture no tests/pretrained/test_minilm.py

resnet18: $(HUB_VENV)/.ready
	$(HUB_VENV)/bin/python -m pip install --quiet torch timm onnxscript scikit-image
	$(HUB_VENV)/bin/python examples/onnx_resnet18.py build/resnet18
	$(HUB_VENV)/bin/python -m pytest --long --capture no tests/pretrained/test_resnet18.py

$(HUB_VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(HUB_VENV)
	$(HUB_VENV)/bin/python -m pip install --quiet --editable '.[onnx]' onnxruntime huggingface_hub 'tokenizers>=1' pytest hypothesis
	touch $@

clean:
	rm -rf $(VENV) $(OLDEST_VENV) $(KERAS_VENV) $(PYTORCH_VENV) $(HUB_VENV) build dist *.egg-info .pytest_cache .ruff_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("The pinned development tools need Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.runtime

# The judges ask for a later NumPy than they need, so their requirements are left out.
$(OLDEST_VENV)/.test: pyproject.toml constraints-oldest.txt
	$(OLDEST_PYTHON) -m venv $(OLDEST_VENV)
	$(OLDEST_VENV)/bin/pip install --quiet --constraint constraints-oldest.txt --editable . hypothesis pytest-xdist
	$(OLDEST_VENV)/bin/pip install --quiet --constraint constraints-oldest.txt --no-deps ai-edge-litert tflite-micro pyyaml
	touch $@
