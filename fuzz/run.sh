#!/usr/bin/env bash
# Usage: fuzz/run.sh [SECONDS [TARGET]...]. Runs the targets side by side, and prints each one's executions.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(sed -n 's/^    Target { name: "\([a-z-]*\)".*/\1/p' src/main.rs)

if [[ -z ${FUZZ_SKIP_BUILD:-} ]]; then
    # The same versions of the libraries as Inquest has.
    cp ../Cargo.lock .
    cargo fuzz build --fuzz-dir . --dev --sanitizer none parsers
fi
binary=target/$(rustc --print host-tuple)/debug/parsers

for target in "${targets[@]}"; do
    mkdir -p "artifacts/$target"
    FUZZ_TARGET=$target "$binary" "corpus/$target" -max_total_time="$seconds" -max_len=16384 -timeout=60 \
        -artifact_prefix="artifacts/$target/" -print_final_stats=1 2>"artifacts/$target.log" &
    jobs+=($!)
done
status=0
for index in "${!targets[@]}"; do
    log=artifacts/${targets[index]}.log outcome=passed
    wait "${jobs[index]}" || outcome="FAILED: see fuzz/$log" status=1
    echo "${targets[index]}: $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") executions, $outcome"
done
exit $status
