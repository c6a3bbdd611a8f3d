# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${EMU_VENV:-$root/.venv}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "This step needs root, and there is no sudo. Run the script as root." >&2
        return 3
    fi
}
