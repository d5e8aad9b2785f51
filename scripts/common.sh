# Sourced by the other scripts: goes to the repository's root, and builds. docs/contributing.md lists the
# settings.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
build_dir=${ARRAYD_BUILD_DIR:-build}

configure() {
  scripts/install-deps
  local flags
  read -ra flags <<<"${ARRAYD_CMAKE_FLAGS:-}"
  # A folder that is configured already keeps its generator.
  if command -v ninja >/dev/null; then
    export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
  fi
  cmake -B "$build_dir" "${flags[@]}"
}

# use_compiler_cache FOLDER: builds share their objects, if each lies in `build` of a checkout that
# is in its own such folder. A build that is configured already keeps its choice.
use_compiler_cache() {
  export CCACHE_BASEDIR=$1 CC=${CC:-cc} CXX=${CXX:-c++} # scikit-build-core would choose other names
  export CMAKE_{C,CXX,CUDA}_COMPILER_LAUNCHER=ccache
}

# commit_files FOLDER: makes a bare repository of the files as they are now, committed or not.
commit_files() {
  local git=(git "--git-dir=$1" --work-tree=.)
  git init --quiet --bare --initial-branch=main "$1"
  "${git[@]}" add --all
  "${git[@]}" -c user.name=test -c user.email=test@arrayd.invalid commit --quiet --no-gpg-sign -m all
}

# build [TARGET...]
build() {
  cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" ${1:+--target} "$@"
}

# use_sanitizers NAME SANITIZERS [CMAKE-FLAG...]: later builds have them, in a folder of their own.
use_sanitizers() {
  build_dir+=-$1
  local flags=(-DARRAYD_CUDA=OFF "-DARRAYD_SANITIZE=$2" -DCMAKE_BUILD_TYPE=None "${@:3}")
  ARRAYD_CMAKE_FLAGS="${ARRAYD_CMAKE_FLAGS:-} ${flags[*]}"
  export CFLAGS="-O1 -g1" UBSAN_OPTIONS=print_stacktrace=1
  export TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0 # the tests stop hundreds of daemons
}
