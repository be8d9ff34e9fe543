#!/usr/bin/env bash
# build-plugins.sh PACKER DIRECTORY CRATE...: builds each crate for Wasm, shrinks it, and wraps it as a component.
# The builder's paths are replaced, so that the same sources and compiler give the same file anywhere.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly packer=$1 directory=$2 target=wasm32-unknown-unknown
shift 2
packages=("${@/#/--package=}")

# This downloads the dependencies, so that the folders of their registries exist.
cargo tree --locked --target "$target" "${packages[@]}" >/dev/null

# The last prefix that matches wins.
cargo_home=${CARGO_HOME:-$HOME/.cargo}
prefixes=("$(pwd -P)=." "$cargo_home=/cargo")
for registry in "$cargo_home"/registry/src/*; do
  prefixes+=("$registry=/cargo")
done
# With the standard library's sources installed, rustc names them by their local path.
commit=$(rustc --version --verbose | sed -n 's/^commit-hash: //p')
prefixes+=("$(rustc --print sysroot)/lib/rustlib/src/rust=/rustc/$commit")

flags=$(IFS=$'\x1f' && echo "${prefixes[*]/#/--remap-path-prefix=}")
CARGO_ENCODED_RUSTFLAGS=$flags cargo build --locked --target "$target" --profile plugin "${packages[@]}"

# What rustc turns on for this target. wasm-opt cannot tell from a stripped module.
features=(bulk-memory multivalue mutable-globals nontrapping-float-to-int reference-types sign-ext)
mkdir -p "$directory"
for crate; do
  module=${CARGO_TARGET_DIR:-target}/$target/plugin/${crate//-/_}.wasm
  if [[ ! $module.opt -nt $module ]]; then
    wasm-opt -Os "${features[@]/#/--enable-}" "$module" --output "$module.opt"
  fi
  "$packer" "$module.opt" "$directory/${crate##*-}.wasm"
done
