PYTHON ?= python3
BIN := .venv/bin
# Node comes from requirements-dev.txt.
NPM := cd designer && PATH="$(CURDIR)/$(BIN):$$PATH" npm

.PHONY: demo test check lowest lowest-postgres faults bench

# The example has bad rows on purpose, and `run` reports rejected rows with exit code 1.
demo: .venv/.product
	@$(BIN)/maestro-queues run --project bpmn/invoices || test $$? -eq 1
	@echo
	@$(BIN)/maestro-queues status --project bpmn/invoices

# Tests start hundreds of processes, and each would compile the source again where Python is told to keep no bytecode.
# Many tests mostly wait, so three at a time suit even two cores.
test: .venv/.designer designer/node_modules/.installed
	$(BIN)/python -m compileall -q -x /formats/ src tests
	$(BIN)/pytest -n 3 --dist worksteal

check: designer/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/maestro-queues lint --strict bpmn patterns
	$(NPM) run --silent check

# The starter project, on the lowest versions that pyproject.toml allows. The extras come last, as it must not need them.
lowest: .venv/.development
	$(BIN)/python -m uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/python -m uv pip install --quiet --python .venv-lowest --resolution lowest-direct --requirement pyproject.toml .
	.venv-lowest/bin/maestro-queues init .venv-lowest/starter
	.venv-lowest/bin/maestro-queues lint --strict .venv-lowest/starter
	.venv-lowest/bin/maestro-queues run --project .venv-lowest/starter | grep "3 succeeded"
	$(BIN)/python -m uv pip install --quiet --python .venv-lowest --resolution lowest-direct --requirement pyproject.toml --all-extras
	.venv-lowest/bin/python -c "import boto3, maestro_queues.client.robocorp, maestro_queues.console.openid, maestro_queues.operations.alerts.notifier"

lowest-postgres: lowest
	$(BIN)/python -m tests.lowest .venv-lowest/bin/maestro-queues run --project .venv-lowest/starter | grep "3 succeeded"

faults: .venv/.development
	$(BIN)/python -m tests.faults

bench: .venv/.development .venv-peers/.installed
	$(BIN)/python -m benchmarks $(TOPICS)

.venv/.product: pyproject.toml requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements-dev.txt --editable .
	touch $@

.venv/.development: .venv/.product
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
	touch $@

designer/node_modules/.installed: .venv/.development designer/package-lock.json
	$(NPM) ci --silent --prefer-offline
	touch $@

.venv/.designer: .venv/.development $(shell find designer -name node_modules -prune -o -name static -prune -o -type f -print)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-build-isolation ./designer
	touch $@

# Apart from the product, so that neither decides the other's versions.
.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
