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
SUBMIT = $(RUN) SPARK_CONF_DIR=conf spark-submit --master 'local[*]' --conf spark.ui.enabled=false \
	--driver-java-options '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'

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

demo: zip  ## Segment a messy table through spark-submit, then label it with the SQL
	@mkdir -p $(DEMO)
	@$(RUN) python scripts/demo_table.py $(DEMO)/customers.csv
	@$(SUBMIT) --py-files $(ZIP) jobs/segment.py $(DEMO)/customers.csv --out $(DEMO)
	@printf '\nThe tree as SQL, in $(DEMO)/rules.sql:\n\n'
	@cat $(DEMO)/rules.sql
	@printf '\nThe table, labelled by running that SQL:\n\n'
	@$(SUBMIT) scripts/demo_sql.py $(DEMO)/customers.csv $(DEMO)/rules.sql

test: setup  ## Run the tests in WORKERS processes; ARGS are passed to pytest
	@$(RUN) OMP_NUM_THREADS=1 python -m pytest -n $(WORKERS) --dist loadgroup $(ARGS)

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
