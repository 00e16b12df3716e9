#!/bin/sh
# Install exactly the pinned packages into a new environment: install_pins.sh PYTHON FOLDER PINS
set -eu
"$1" -m venv "$2"
pip="$2/bin/pip"

# pyspark has no wheel, and compressing its jars into one takes longer than all the rest.
printf '[bdist_wheel]\ncompression = stored\n' >"$2/build.cfg"
DIST_EXTRA_CONFIG="$(cd "$2" && pwd)/build.cfg"
export DIST_EXTRA_CONFIG

# uv is several times faster, but would not use an index that pip was configured with.
if "$pip" config list | grep -q '\.index-url='; then
    "$pip" install --quiet --no-compile --no-deps --requirement "$3"
else
    "$pip" install --quiet --no-compile --constraint "$(dirname "$0")/../requirements/dev.txt" uv
    "$2/bin/uv" pip install --quiet --system-certs --python "$2/bin/python" --no-deps --requirement "$3"
fi
