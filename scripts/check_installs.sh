#!/bin/sh
# Installs the last commit into new environments outside the checkout, and runs the demo in each: from a wheel with
# the lowest version of each library that pyproject.toml allows, and from a git URL with the newest.
# Any arguments are tests to run at the lowest versions too. It needs uv, and about 8 GB for its cache.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp --directory)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder" # as root, Postgres runs as another user
unset PYTHONPATH
cd "$folder"
git clone --quiet "$checkout" source

new() { uv venv --quiet --seed --python "$(cat source/.python-version)" "$1"; }

demo() {
    "$1/bin/nightfill" demo --home "$1-demo" && status=0 || status=$?
    "$1/bin/nightfill" db stop --home "$1-demo"
    return "$status"
}

new lowest
uv build --quiet --out-dir dist source
uv pip install --quiet --python lowest --resolution lowest-direct --requirements source/pyproject.toml
uv pip install --quiet --python lowest dist/*.whl
demo lowest
if [ $# -gt 0 ]; then
    uv pip install --quiet --python lowest aiosmtpd httpx hypothesis pytest pytest-xdist xlsxwriter
    (cd source && "$folder/lowest/bin/python" -m pytest "$@")
fi

new newest
uv pip install --quiet --python newest --requirements source/pyproject.toml
newest/bin/pip install --quiet "git+file://$folder/source"
demo newest
echo "The demo works from a wheel and from a git URL."
