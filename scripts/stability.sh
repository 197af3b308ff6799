#!/usr/bin/env bash
# Runs `reproduce` ten times while every core is kept busy. Each run must match the reference.
set -euo pipefail
: "${BLASTRADIUS:?set it to the path of the blastradius binary}"

work=$(mktemp -d)
burners=()
trap 'kill "${burners[@]}"; rm -rf "$work"' EXIT
for _ in $(seq "$(getconf _NPROCESSORS_ONLN)"); do
  yes >/dev/null &
  burners+=($!)
done

for round in $(seq 10); do
  start=$SECONDS
  if ! "$BLASTRADIUS" reproduce --out "$work/run" >/dev/null 2>"$work/log"; then
    tail -n 40 "$work/log" >&2
    exit 1
  fi
  echo "Run $round matches the reference, in $((SECONDS - start)) s"
done
