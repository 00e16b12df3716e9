PYTHON ?= python3
VENV ?= .venv
PINS ?= requirements/dev.txt
WORKERS ?= 2
DEMO = out/demo
ZIP = dist/aamrt_spark.zip

BIN = $(abspath $(VENV))/bin
JDK = $(abspath $(VENV))/jdk
# Runs a command in the environment, with its own JDK if it has one. Bytecode is written on first
# use, which is quicker than having pip compile every module.
RUN = if [ -d "$(JDK)/lib/jvm" ]; then export JAVA_HOME="$(JDK)/lib/jvm"; fi; \
	unset SPARK_HOME PYTHONDONTWRITEBYTECODE; \
	PATH="$(BIN):$$PATH" PYSPARK_PYTHON="$(BIN)/python" SPARK_LOCAL_IP=127.0.0.1
FEWER_PAGE_FAULTS = MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456
SUBMIT = $(RUN) SPARK_CONF_DIR=conf spark-submit --master 'local[*]' --conf spark.ui.enabled=false \
	--conf spark.sql.shuffle.partitions=2 --driver-java-options '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'

.PHONY: help setup demo test test-slow lint zip pins

help:  ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1: /p' Makefile

setup: $(VENV)/installed  ## Create the environment from pinned versions, with Java if needed
	@$(RUN) python scripts/ensure_java.py "$(JDK)"

$(VENV)/installed: $(PINS) pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Needs Python 3.10 or later: make PYTHON=python3.11")'
	sh scripts/install_pins.sh $(PYTHON) "$(VENV)" $(PINS)
	"$(BIN)/pip" install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

demo: zip  ## Segment a log of orders through spark-submit, then create and query the nightly view
	@mkdir -p $(DEMO)
	@$(RUN) python scripts/demo_orders.py $(DEMO)/orders.csv
	@$(SUBMIT) --py-files $(ZIP) jobs/segment.py $(DEMO)/orders.csv --out $(DEMO) \
		--entity customer_id --time ordered_at --amount quantity,price --order order_id \
		--horizon-days 90 --outcome next_spend
	@$(RUN) aamrt sql $(DEMO)/model.json --dialect spark --form view --table orders \
		--view segments --column segment --labels names --as-of 2025-12-31 > $(DEMO)/view.sql
	@printf '\nFrom orders to segments, in $(DEMO)/view.sql. Without --as-of, it follows the calendar:\n\n'
	@cat $(DEMO)/view.sql
	@printf '\nThat view, queried for the last day of the log:\n\n'
	@$(SUBMIT) scripts/demo_sql.py $(DEMO)/orders.csv $(DEMO)/view.sql

test: setup  ## Run the tests in WORKERS processes; ARGS are passed to pytest
	@$(RUN) OMP_NUM_THREADS=1 $(FEWER_PAGE_FAULTS) python -m pytest -n $(WORKERS) --dist loadgroup $(ARGS)

test-slow: setup  ## Run the tests that take long: many fits, a second JVM, an install or a cluster
	@$(RUN) python -m pytest -m slow $(ARGS)

lint: setup  ## Check style and types
	@$(RUN) ruff check
	@$(RUN) ruff format --check
	@$(RUN) mypy

zip: setup  ## Build dist/aamrt_spark.zip, for spark-submit --py-files
	@$(RUN) python scripts/build_zip.py $(ZIP)

COMPILE = uv pip compile --quiet --upgrade --python-version 3.10 --no-annotate \
	--custom-compile-command 'make pins' pyproject.toml

pins:  ## Pin the newest versions that requirements/*.in allow; needs uv
	$(COMPILE) --universal requirements/dev.in --output-file requirements/dev.txt
	$(COMPILE) requirements/oldest.in --output-file requirements/oldest.txt
