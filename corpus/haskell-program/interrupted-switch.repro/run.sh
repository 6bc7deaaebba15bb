#!/bin/sh
# usage: sh run.sh [GHC]
# A GHC without the bug prints callcheck.stdout.
set -e
ghc=$(command -v "${1:-ghc}")
case $ghc in /*) ;; *) ghc=$PWD/$ghc ;; esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$(dirname "$0")"
cp Bytecode.hs Main.hs Support.hs "$work"
cd "$work"
export TMPDIR="$work"
"$ghc" -v0 -w -ignore-dot-ghci -package-env - -fprefer-byte-code Main.hs -e main
