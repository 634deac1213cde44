#!/bin/sh
# Usage: python.sh FOLDER ARGUMENT...  Runs the Windows Python in FOLDER under Wine.
set -eu
folder=$(realpath "$1")
shift

export WINEPREFIX="$folder/wine" WINEDEBUG=-all
# Microsoft's C and C++ libraries, since torch crashes in Wine's own. No offer to install .NET, and no crash dialog.
export WINEDLLOVERRIDES="ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b;mscoree,mshtml,winedbg.exe="
export WINEPATH="Z:$folder/python/Library/bin"
export KMP_AFFINITY=disabled  # torch's OpenMP stops at Wine's account of the cores
export LC_ALL=C.UTF-8  # how Wine spells file names on this side
# Python cannot take every kind of Unix stream for its own, but it can take pipes.
exec bash -o pipefail -c ': | wine "$@" 2>&1 | cat' wine "$folder/python/python.exe" "$@"
