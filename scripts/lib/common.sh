# shellcheck shell=bash
# What every script needs: the checkout, the cache, and one way to fail.
set -euo pipefail
shopt -s inherit_errexit

# shellcheck disable=SC2034 # The scripts that source this file use it.
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '/^# shellcheck/q; 2,$s/^# \?//p' "$0" >&2
    exit 2
}

# cached NAME FILL [ARGS]: prints the path of a folder in the cache, after making it with
# `FILL FOLDER ARGS` if it is missing. A folder counts only once FILL has succeeded.
cached() (
    cache=${PALMTUNE_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/palmtune-dev}
    folder=$(realpath -m "$cache/$1")
    mkdir -p "$cache"
    exec 9>"$folder.lock"
    flock 9
    # Filled in place and marked, not renamed: a Python environment cannot be moved.
    if [[ ! -e $folder/.complete ]]; then
        rm -rf "$folder"
        mkdir "$folder"
        "$2" "$folder" "${@:3}" >&2
        touch "$folder/.complete"
    fi
    echo "$folder"
)

# A short digest of standard input, so that a cached folder's name changes with its recipe.
digest() {
    sha256sum | cut -c1-12
}

# quietly COMMAND...: shows the command's output, on standard error, only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    echo "$output" >&2
    return 1
}
