#!/bin/sh
# The whole story on this machine, in a data folder of its own.
set -eu
here=$(dirname "$0")
scratch=$(mktemp -d)
started=
trap 'kill $started 2>/dev/null || true; wait; rm -r "$scratch"' EXIT
trap 'exit 130' INT TERM
unset ENRICHD_URL
export ENRICHD_DATA="$scratch/data"

# Starts a command in the background, and waits until it has printed a word.
start() {
    word=$1 log=$scratch/$2
    shift 2
    "$@" >"$log" &
    started="$started $!"
    until grep -qs "$word" "$log"; do
        kill -0 $! 2>/dev/null
        sleep 0.2
    done
}

start http sms.log python3 "$here/sms_receiver.py"
SMS_URL=$(head -n 1 "$scratch/sms.log")
export SMS_URL
start Ready up.log enrichd up --port 0 --no-default-workers -f "$here/workers.yaml"

sh "$here/converse.sh"

echo
tail -n +2 "$scratch/sms.log"
