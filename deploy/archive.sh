#!/bin/sh
# Makes target/dist/inquest-VERSION-TARGET.tar.gz and its checksum, and prints the archive's path.
# Usage: deploy/archive.sh [BINARY]    With no BINARY, it builds one.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
binary=${1:-$target/release/inquest}
[ $# -gt 0 ] || cargo build --release --locked --package inquest --manifest-path "$root/Cargo.toml"

version=$("$binary" --version)
name=inquest-${version#inquest }-$(rustc --print host-tuple)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/$name/completions" "$target/dist"
cp "$binary" "$stage/$name/inquest"
cp -R "$root/README.md" "$root/LICENSE" "$root/docs" "$root/deploy" "$stage/$name"
for shell in bash fish zsh; do
    "$binary" completions "$shell" >"$stage/$name/completions/inquest.$shell"
done

tar -C "$stage" --owner=0 --group=0 -czf "$target/dist/$name.tar.gz" "$name"
cd "$target/dist"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$PWD/$name.tar.gz"
