# Shared by the scripts in this folder: installs what is missing, and builds.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Debian's and Ubuntu's names.
build_packages=(gcc libc6-dev binutils cmake ninja-build pkg-config ca-certificates
    libcurl4-openssl-dev libicu-dev libjansson-dev libmpg123-dev libogg-dev libopus-dev
    libsndfile1-dev libsonic-dev libsoxr-dev libssl-dev libzip-dev portaudio19-dev libespeak-ng1
    libebur128-dev libmd4c-dev libmd4c-html0-dev libmicrohttpd-dev libwslay-dev libxml2-dev
    zlib1g-dev)

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here; assuming that the equivalents of these are installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# require_micromamba PURPOSE
require_micromamba() {
    command -v micromamba >/dev/null && return
    echo "This needs micromamba, for $1 from conda-forge." >&2
    exit 1
}

# from_conda_forge FOLDER ARGUMENT...
from_conda_forge() {
    [ ! -e "$1/complete" ] || return 0
    rm -rf "$1"
    micromamba create --quiet --yes --channel conda-forge --prefix "$@" >&2
    touch "$1/complete"
}

# configure FOLDER [CMAKE OPTION]...   A folder that exists keeps its generator.
configure() {
    local folder=$1 generator=()
    shift
    [ -f "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}

# build_for_gpu FOLDER   With the ggml that CMake finds, as by $CMAKE_PREFIX_PATH.
build_for_gpu() {
    install_packages "${build_packages[@]}" libcmocka-dev
    configure "$1" -DUTTER_TESTS=ON
    if [ ! -f "$1/tests/ggml/programs.txt" ]; then
        echo "There is no shared ggml of 0.12 or later; docs/gpu.md says how to get one." >&2
        exit 1
    fi
    cmake --build "$1" --parallel --target ggml_tests utter_shared
}

# tidy BUILD_FOLDER PATHSPEC...
tidy() {
    git -C "$root" ls-files -z "${@:2}" | (cd "$root" &&
        xargs -0 -n 4 -P "$(getconf _NPROCESSORS_ONLN)" clang-tidy-14 -p "$1" --quiet \
            2> >(grep -v 'warnings\? generated' >&2))
}
