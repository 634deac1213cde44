#!/bin/sh
# Installs what the tests need on Debian and Ubuntu: a virtual screen, Qt's libraries, CMake and dciodvfy.
set -eu
packages="xvfb xauth xdotool libgl1 libgl1-mesa-dri libglx-mesa0 libegl1 libosmesa6 libxkbcommon-x11-0
libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-xkb1 libxcb-render-util0 libxcb-image0
libdbus-1-3 fonts-dejavu-core cmake dicom3tools"

if ! command -v dpkg >/dev/null; then
    echo "Install your system's equivalents of: $packages"
elif ! dpkg -s $packages >/dev/null 2>&1; then
    [ "$(id -u)" = 0 ] && sudo="" || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages >/dev/null
fi
