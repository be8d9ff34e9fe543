#!/usr/bin/env bash
# Plants each bug of planted-bugs.txt in a copy of the last commit, and fails unless the simulation finds it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

copy=$PWD/target/planted
mkdir -p "$copy"
git archive HEAD | tar --extract --touch --directory "$copy"
cd "$copy/host/fleet/src"
# Each bug is a new build, and most of it can then be reused.
export CARGO_PROFILE_RELEASE_CODEGEN_UNITS=256
export CARGO_TARGET_DIR=$copy/target CARGO_INCREMENTAL=1 SIMULATION_HISTORIES=${SIMULATION_HISTORIES:-1000}

status=0
while IFS=$'\t' read -r kind invariant file right wrong; do
  source=$(<"$file")
  printf '%s\n' "${source/"$right"/"$wrong"}" >"$file"
  cargo test --locked --release --package cloudplug-fleet --lib "every_history_$kind" >"$copy/log" 2>&1 || true
  printf '%s\n' "$source" >"$file"
  found=$(grep --count "^seed [0-9]* breaks $invariant:" "$copy/log") || status=1
  echo "$invariant: $found of $SIMULATION_HISTORIES histories find the bug in $file"
done < <(grep --invert-match '^#' tests/simulation/planted-bugs.txt)
exit $status
