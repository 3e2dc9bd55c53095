#!/bin/sh
# Installs or upgrades STN Viewer for you alone: sh THIS_FILE [--prefix DIR]
set -eu

fail() {
    echo "error: $1" >&2
    exit 1
}

[ "$(uname -m)" = @MACHINE@ ] || fail "this package is for @MACHINE@, and this computer is $(uname -m)"
[ "$(tail -c +@START@ "$0" | sha256sum)" = "@SHA256@  -" ] || fail "$0 is damaged or incomplete; copy it again"

# Not /tmp, where many workstations forbid programs.
cache="${XDG_CACHE_HOME:-$HOME/.cache}/stn-viewer"
(umask 077 && mkdir -p "$cache")
unpacked="$(mktemp -d "$cache/setup.XXXXXX")"
trap 'rm -rf "$unpacked"' EXIT
trap 'exit 130' HUP INT TERM
tail -c +@START@ "$0" | tar -xzf - -C "$unpacked" --no-same-owner || fail "could not unpack into $cache"
"$unpacked/start" -B -m stn_setup install "$@"
exit
