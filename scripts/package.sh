#!/usr/bin/env bash
# Packs FOLDER/bin and FOLDER/plugins with the rest of a release into an archive, and into an image, in FOLDER.
# ./dev dist runs this.
set -euo pipefail

if (($# != 1)) || [[ ! -x $1/bin/cloudplug || ! -d $1/plugins ]]; then
  echo "usage: scripts/package.sh FOLDER, which has bin/cloudplug, bin/cloudplug-karpenter, bin/cloudplug-sim and plugins/*.wasm" >&2
  exit 2
fi
out=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=$("$out/bin/cloudplug" --version)
name=cloudplug-${version##* }-linux-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/$name

# add_linked PAGE...: copies what these pages link to, and in turn what that links to.
add_linked() {
  local page link file
  for page; do
    while read -r link; do
      link=$(realpath --relative-to=. "$(dirname "$page")/$link")
      while read -r file; do
        [[ ! -e $root/$file ]] || continue
        cp --parents "$file" "$root"
        [[ $file != *.md ]] || add_linked "$file"
      done < <(git ls-files -- "$link")
    done < <(grep -oP '\]\(\K[^)#:]+(?=[)#])' "$page")
  done
}

mkdir -p "$root"/{bin,completions,examples,plugins,scripts}
cp "$out"/bin/{cloudplug,cloudplug-karpenter,cloudplug-sim} "$root/bin"
cp "$out"/plugins/*.wasm "$root/plugins"
cp examples/*.yaml "$root/examples"
cp scripts/demo.sh "$root/scripts"
cp -R CHANGELOG.md LICENSE README.md deploy docs wit "$root"
add_linked docs/*.md docs/*/*.md
"$root/bin/cloudplug" completions bash >"$root/completions/cloudplug.bash"
"$root/bin/cloudplug" completions fish >"$root/completions/cloudplug.fish"
"$root/bin/cloudplug" completions zsh >"$root/completions/_cloudplug"

(cd "$root" && find . -type f -printf '%P\0' | LC_ALL=C sort -z | xargs -0 sha256sum) >"$stage/SHA256SUMS"
mv "$stage/SHA256SUMS" "$root"

# The same files give the same archive, whoever packs them and when.
tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX \
  --mtime="@${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}" "$name" |
  gzip --no-name >"$out/$name.tar.gz"
scripts/build-image.sh "$out/bin" "$out/plugins" "$out/$name.oci.tar"
(cd "$out" && sha256sum "$name.tar.gz" "$name.oci.tar" bin/* plugins/*.wasm >SHA256SUMS)
printf '%s\n' "$out/$name.tar.gz" "$out/$name.oci.tar"
