# Sourced after common.sh: fetches programs that the checks use into a folder beside the build, and
# puts that on the path.
# shellcheck shell=bash

tools=$(realpath -m "${build_dir:?}-tools")
PATH=$PATH:/usr/sbin:$tools/conda/bin:$tools/debian/usr/bin

# Unpacked, because installing it would start a server.
from_debian() {
  command -v apt-get >/dev/null && mkdir -p "$tools/debian" &&
    (cd "$tools/debian" && apt-get -qq download "$1" && dpkg-deb --extract "$1"_*.deb .)
}

# For what Debian has only in versions that are too old.
from_conda_forge() {
  local verb=create
  [[ ! -d $tools/conda/conda-meta ]] || verb=install
  command -v micromamba >/dev/null &&
    micromamba "$verb" --quiet --yes --prefix "$tools/conda" --channel conda-forge "$1"
}

# provide PROGRAM SOURCE PACKAGE
provide() {
  command -v "$1" >/dev/null || "$2" "$3" || echo "Could not get $1" >&2
}

provide_prometheus() {
  provide prometheus from_debian prometheus
  provide promtool from_debian promtool # a package of its own since Debian 13
}
