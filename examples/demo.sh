#!/usr/bin/env bash
# Two rounds on scikit-learn's digits, with a tiny network that learns from scratch. Nothing is downloaded.
set -euo pipefail
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

SSAL_PROJECT=$scratch/project SSAL_CACHE_DIR=$scratch/cache PER_CLASS=2 \
  "$here/rounds.sh" digits 2 20 --config "$here/digits.toml"
