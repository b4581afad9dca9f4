#!/bin/sh
# Cargo's runner. Test programs get an empty environment, a scratch HOME and a scratch working
# folder, because the product finds keys and server commands there. `cargo run` passes through.
case "$1" in
*/deps/* | */rust_out) ;;
*) exec "$@" ;;
esac

root=$(cd "$(dirname "$0")/.." && pwd)
program=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
shift
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1
env -i HOME="$scratch" PATH=/usr/bin:/bin CI="${CI:-false}" \
    INSTA_UPDATE="${INSTA_UPDATE:-auto}" INSTA_WORKSPACE_ROOT="$root" "$program" "$@"
