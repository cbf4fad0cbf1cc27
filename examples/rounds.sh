#!/usr/bin/env bash
# Chains rounds of a simulation: train, then select, label and train again.
#
#   examples/rounds.sh SOURCE ROUNDS BUDGET [options of ssal train]
#
# STRATEGY, PER_CLASS, SEED and SSAL_PROJECT change the rest. After an interruption, run it again.
set -euo pipefail
source=${1:?SOURCE ROUNDS BUDGET [options of ssal train]} rounds=${2:?ROUNDS} budget=${3:?BUDGET}
shift 3

ssal status >/dev/null 2>&1 || ssal init "$source" --per-class "${PER_CLASS:-1}" --seed "${SEED:-0}"

while true; do
  status=$(ssal status --json)
  round=$(sed -E 's/.*"round": ([0-9]+).*/\1/' <<<"$status")
  case $status in
    *'"next": "ssal label"'*) ssal label ;;
    *'"next": "ssal train"'*) ssal train "$@" ;;
    *)
      ((round < rounds)) || break
      ssal select --budget "$budget" ${STRATEGY:+--strategy "$STRATEGY"}
      ;;
  esac
done
ssal evaluate
