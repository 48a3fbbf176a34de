#!/bin/sh
# The whole story on this machine, in a data folder of its own.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
trap 'exit 130' INT TERM
unset ENRICHD_URL
export ENRICHD_DATA="$scratch/data"
cd "$scratch"

step() {
    printf '\n$ enrichd %s\n' "$*"
    enrichd "$@"
}

python3 "$here/draw_pictures.py"
step run photos -f "$here/workers.yaml"
step search "Rusty Bolt"
step erase --query "Rusty Bolt" --yes
step ls /photos
