#!/usr/bin/env bash
# Lints the example plugins, each with its language's usual tools. ./dev lint runs it, and ruff.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly ROOT=$PWD
readonly CLOUDPLUG=$ROOT/target/debug/cloudplug
readonly BIOME=@biomejs/biome@2.6.11

# The type checkers need the bindings, which a build generates.
build() {
  if [[ ! -x $CLOUDPLUG ]]; then
    echo "$CLOUDPLUG is missing; run cargo build first" >&2
    exit 1
  fi
  "$CLOUDPLUG" plugin build >/dev/null
}

lint_go() {
  local unformatted
  unformatted=$(gofmt -l ./*.go ../go-groups/*.go ../aws/*.go "$ROOT"/{sdk/go,host/scaffold/go,tests/e2e/src/aws})
  if [[ -n $unformatted ]]; then
    printf 'run gofmt -w on:\n%s\n' "$unformatted" >&2
    exit 1
  fi
  for module in "$ROOT/sdk/go" . ../go-groups; do
    (cd "$module" && go vet ./... && staticcheck ./...)
  done
  # The AWS example has most of the adapter. As Wasm, it shares its compiled dependencies with the tests.
  cd ../aws
  build
  GOOS=wasip1 GOARCH=wasm go vet -trimpath . ./bindings/{abi,adapter,types,wit}
}

lint_python() {
  local dir
  for dir in . ../python-groups "$ROOT/sdk/python"; do
    (cd "$dir" && mypy --no-error-summary)
  done
  mypy --no-error-summary --strict "$ROOT/host/scaffold/python"
}

lint_js() {
  local folder sdk=$ROOT/sdk/typescript
  for folder in "$sdk" . ../js-groups; do
    (cd "$folder" && npm install --silent --no-audit --no-fund && npx --no-install tsc)
  done
  (cd "$sdk" && node --test --test-reporter=dot)
  cd "$ROOT"
  npx --yes "$BIOME" check --error-on-warnings --indent-style=space --line-width=110 \
    examples/plugins/js{,-groups}/*.ts "$sdk"/{src,test,dist.js} host/scaffold/js tests/e2e/src/languages/js
}

lint_rust() {
  cargo fmt --check
  cargo clippy --quiet --target-dir "$ROOT/target/tmp/projects/cargo" --target wasm32-unknown-unknown -- --deny warnings
}

languages=("$@")
((${#languages[@]} > 0)) || languages=(go python js rust)
for language in "${languages[@]}"; do
  (
    cd "examples/plugins/$language"
    "lint_$language"
  )
done
