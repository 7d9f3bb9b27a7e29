#!/bin/sh
# Installs Nightfill into .venv, and Java or Postgres into .venv/tools if the machine lacks them.
# Run it from the root of the checkout. It does nothing when all is in place.
set -eu

TOOLS="$PWD/.venv/tools"
VERSION=$(cat .python-version)

fail() {
    echo "$1" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

# Airflow has no release for a newer Python than the one in .python-version.
is_wanted() { [ "$("$1" -c 'import ensurepip, sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$VERSION" ]; }

find_python() {
    if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- "python$VERSION" python3 python; fi
    for python; do
        if is_wanted "$python"; then
            echo "$python"
            return
        fi
    done
    fail "Found no Python $VERSION with venv. Install it, or set PYTHON to it."
}

has_java() {
    for java in "$TOOLS/bin/java" "${JAVA_HOME:+$JAVA_HOME/bin/}java"; do
        major=$("$java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
        [ "${major:-0}" -lt 17 ] || return 0
    done
    return 1
}

has_postgres() {
    for initdb in "$TOOLS/bin/initdb" initdb /usr/lib/postgresql/*/bin/initdb; do
        ! has "$initdb" || return 0
    done
    return 1
}

install_tools() {
    for conda in micromamba mamba conda; do
        has "$conda" || continue
        echo "Installing $* from conda-forge into .venv/tools." >&2
        if [ -d "$TOOLS/conda-meta" ]; then action=install; else action=create; fi
        "$conda" "$action" --yes --quiet --prefix "$TOOLS" --override-channels --channel conda-forge "$@" >&2
        return
    done
    if has brew; then
        command="brew install openjdk@17 postgresql@17 && brew link --force openjdk@17 postgresql@17"
    elif has dnf; then
        command="sudo dnf install java-21-openjdk-headless postgresql-server"
    else
        command="sudo apt-get install default-jre-headless postgresql"
    fi
    fail "Nightfill needs Java 17 or newer and Postgres. Install them, then try again: $command"
}

if [ ! -x .venv/bin/pip ] || ! is_wanted .venv/bin/python; then
    python=$(find_python)
    "$python" -m venv --clear .venv
fi

set --
has_java || set -- "$@" openjdk=17
has_postgres || set -- "$@" postgresql
[ $# -eq 0 ] || install_tools "$@"

if ! cmp -s pyproject.toml .venv/installed-pyproject.toml; then
    echo "Installing the Python packages into .venv. The first time, this takes a few minutes." >&2
    .venv/bin/python -m pip install --disable-pip-version-check --no-compile --editable '.[dev]' >.venv/pip.log ||
        fail "pip could not install the packages. Its full output is in $PWD/.venv/pip.log."
    # On all cores, unlike pip. Under PYTHONDONTWRITEBYTECODE every command would otherwise compile PyTorch anew.
    .venv/bin/python -m compileall -qq -j 0 .venv/lib nightfill jobs models dags || : # some packages ship broken samples
    cp pyproject.toml .venv/installed-pyproject.toml
fi
