#!/usr/bin/env bash
# Install the last commit outside the checkout, and use it.
#   environments.sh installs                       as a wheel, as an sdist and from a git URL
#   environments.sh matrix PYTHON NUMPY [TEST...]  on that Python, with NumPy "oldest" or "newest"
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1
git clone --quiet "$root" "$work/source"
cp "$root/tests/adoption/installed.py" "$work"
cd "$work"

interpreter() {
    local found
    for found in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$1".*/bin/python; do
        "$found" -c 'import sys; print(sys.executable)' 2>/dev/null && return
    done
    if ! command -v micromamba >/dev/null; then
        echo "Python $1 was not found: put python$1 or micromamba on the PATH" >&2
        return 1
    fi
    micromamba create --quiet --yes --prefix "$work/python" -c conda-forge "python=$1" pip >&2
    echo "$work/python/bin/python"
}

installs() {
    "${PYTHON:-python3}" -m venv tools
    tools/bin/pip install build
    tools/bin/python -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
    "${PYTHON:-python3}" -m venv env
    for package in dist/*.whl dist/*.tar.gz "git+file://$work/source"; do
        env/bin/pip install --no-compile "$package"
        env/bin/python installed.py | tail -n 1
        env/bin/pip uninstall --yes adcompiler
    done
}

matrix() {
    local python numpy=numpy
    python=$(interpreter "$1")
    if [[ $2 == oldest ]]; then
        # The oldest NumPy that we declare and that has wheels for this Python.
        case $1 in
            3.11 | 3.12) numpy='numpy==2.0.1' ;;
            3.13) numpy='numpy==2.1.0' ;;
            *) numpy='numpy==2.3.2' ;;
        esac
    fi
    shift 2
    "$python" -m venv env
    env/bin/pip install --no-compile "$numpy" ./source
    env/bin/python installed.py | tail -n 1
    # shellcheck disable=SC2086  # It is a list of requirements.
    env/bin/pip install --no-compile "$numpy" ${REQUIREMENTS:-"./source[test]"}
    cd source
    ../env/bin/pytest -q -n "${JOBS:-auto}" "$@"
}

"$@"
