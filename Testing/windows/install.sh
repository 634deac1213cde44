#!/bin/sh
# Usage: install.sh FOLDER UV REQUIREMENT...  Puts a Windows Python and the tests' packages in FOLDER, for `python.sh`.
set -eu
folder=$1 uv=$2
shift 2

for program in wine micromamba; do
    command -v $program >/dev/null || { echo "This needs $program. See docs/install.md." >&2; exit 1; }
done

rm -rf "$folder"
micromamba create -y -q -p "$folder/python" --platform win-64 --override-channels -c conda-forge python=3.12
rm -rf "$folder/python/lib"  # pip's files, in a folder that Windows cannot tell from Lib
rm "$folder/python/DLLs/_wmi.pyd"  # it hangs under Wine, and Python does without

# The first four are Slicer's versions. Later versions of safetensors need a system library that Wine 8 lacks.
"$uv" pip install -q --target "$folder/python/Lib/site-packages" --python-platform windows --python-version 3.12 \
    "numpy==2.4.*" "scipy==1.17.*" "pydicom==3.0.*" "SimpleITK==2.5.*" safetensors==0.4.2 \
    -r pyproject.toml --extra raw --extra batch hypothesis ismrmrd nibabel pytest scikit-image "$@"
cp Testing/windows/sitecustomize.py "$folder/python/Lib/site-packages"
