# shellcheck shell=bash
# Sourced by the other scripts. Builds the Python environment on first use and puts it on PATH.
# MAGPIE_HOME moves the environments out of the checkout.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
MAGPIE_HOME=${MAGPIE_HOME:-$ROOT}
TOOLS=$MAGPIE_HOME/.tools
PYTHON_WANTED='>=3.14.2,<3.15'

give_up() {
    echo "$1" >&2
    exit 1
}

conda_install() { # FOLDER PACKAGE
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    "$conda" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2" >&2
}

find_uv() {
    PATH=$PATH:$TOOLS/uv/bin
    command -v uv >/dev/null && return
    { python3 -m venv "$TOOLS/uv" && "$TOOLS/uv/bin/pip" install --quiet uv; } >&2 && return
    rm -rf "$TOOLS/uv"
    conda_install "$TOOLS/uv" uv ||
        give_up "Magpie's scripts need uv. Install it (https://docs.astral.sh/uv/) and try again."
}

find_python() {
    PATH=$PATH:$TOOLS/python/bin uv python find --system --no-project "$PYTHON_WANTED" 2>/dev/null && return
    if UV_HTTP_RETRIES=0 uv python install --quiet --no-bin 3.14 2>/dev/null; then
        uv python find --system --no-project "$PYTHON_WANTED" && return
    fi
    conda_install "$TOOLS/python" "python$PYTHON_WANTED" ||
        give_up "Magpie needs Python 3.14.2 or a later 3.14. Install that, or micromamba, and try again."
    echo "$TOOLS/python/bin/python"
}

sync_env() { # FOLDER LOCK_FILE
    cmp -s "$2" "$1/installed.lock" && [ -x "$1/bin/python" ] && return
    echo "Setting up $1 ..." >&2
    find_uv
    if [ ! -x "$1/bin/python" ]; then
        local python
        python=$(find_python) || exit 1
        uv venv --quiet --clear --no-project --python "$python" "$1"
    fi
    uv pip sync --quiet --compile-bytecode --python "$1/bin/python" "$2"
    cp "$2" "$1/installed.lock"
}

sync_env "$MAGPIE_HOME/.venv" "$ROOT/requirements.lock"
export MAGPIE_HOME PATH=$MAGPIE_HOME/.venv/bin:$PATH
