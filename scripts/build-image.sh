#!/usr/bin/env bash
# build-image.sh BINARIES PLUGINS FILE: writes an OCI image layout as one tar file, tagged with the version.
# It has no base image. The C library and the public certificate authorities come from the pinned tools.
set -euo pipefail

if (($# != 3)) || [[ ! -x $1/cloudplug || ! -d $2 || -z ${CONDA_PREFIX:-} ]]; then
  echo "usage: ./dev run scripts/build-image.sh BINARIES PLUGINS FILE; ./dev dist runs this" >&2
  exit 2
fi
binaries=$1 plugins=$2 out=$3
checkout=$(dirname "${BASH_SOURCE[0]}")/..
sysroot=$CONDA_PREFIX/$(uname -m)-conda-linux-gnu/sysroot
version=$("$binaries/cloudplug" --version)
version=${version##* }
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/root layout=$stage/layout

install -D --target-directory="$root/usr/local/bin" "$binaries"/cloudplug{,-karpenter}
install -D --mode=644 --target-directory="$root/plugins" "$plugins"/{aks,ecs,kwok,ovh,tencent}.wasm
interpreter=$(patchelf --print-interpreter "$binaries/cloudplug")
install -D "$sysroot/lib64/${interpreter##*/}" "$root$interpreter"
# glibc loads the last three by itself, to resolve names.
for library in $(patchelf --print-needed "$binaries/cloudplug") libnss_dns.so.2 libnss_files.so.2 libresolv.so.2; do
  [[ -e $sysroot/lib64/$library ]] && folder=$sysroot/lib64 || folder=$CONDA_PREFIX/lib
  install -D "$folder/$library" "$root/lib64/$library"
done
install -D --mode=644 "$CONDA_PREFIX/ssl/cacert.pem" "$root/etc/ssl/certs/ca-certificates.crt"
echo "hosts: files dns" >"$root/etc/nsswitch.conf"
echo "nonroot:x:65532:65532::/:/sbin/nologin" >"$root/etc/passwd"
install -D --mode=644 "$checkout/LICENSE" "$root/usr/share/licenses/cloudplug/LICENSE"
cp -R "$sysroot/usr/share/licenses/glibc" "$CONDA_PREFIX/share/licenses/gcc" "$root/usr/share/licenses"

# The same files give the same image, whoever packs them and when.
pack() {
  tar --create --directory "$1" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX --mtime=@0 "${@:2}"
}

digest() {
  sha256sum "$1" | cut -d ' ' -f 1
}

# add_blob MEDIA_TYPE: stores standard input, and prints the fields of its descriptor.
add_blob() {
  local blob=$stage/blob.$BASHPID sha256
  cat >"$blob"
  sha256=$(digest "$blob")
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' "$1" "$sha256" "$(stat -c %s "$blob")"
  mv "$blob" "$layout/blobs/sha256/$sha256"
}

mkdir -p "$layout/blobs/sha256"
pack "$root" . >"$stage/layer.tar"
layer=$(gzip --no-name -3 <"$stage/layer.tar" | add_blob layer.v1.tar+gzip)
config=$(add_blob config.v1+json <<END
{"architecture":"$(go env GOARCH)","os":"linux",
"config":{"User":"65532:65532","Env":["PATH=/usr/local/bin"],"Entrypoint":["/usr/local/bin/cloudplug"],"Cmd":["--help"]},
"rootfs":{"type":"layers","diff_ids":["sha256:$(digest "$stage/layer.tar")"]}}
END
)
manifest=$(add_blob manifest.v1+json <<END
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{$config},"layers":[{$layer}]}
END
)
cat >"$layout/index.json" <<END
{"schemaVersion":2,"manifests":[{$manifest,"annotations":{"org.opencontainers.image.ref.name":"$version"}}]}
END
echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
pack "$layout" blobs index.json oci-layout >"$out"
