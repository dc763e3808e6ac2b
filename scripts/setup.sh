# Shared by the scripts in this folder: installs what is missing, and builds.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Debian's and Ubuntu's names.
build_packages=(gcc libc6-dev binutils cmake ninja-build pkg-config ca-certificates
    libcurl4-openssl-dev libicu-dev libjansson-dev libmpg123-dev libsndfile1-dev libsonic-dev
    libsoxr-dev libssl-dev libzip-dev portaudio19-dev libespeak-ng1 libebur128-dev libmd4c-dev
    libmicrohttpd-dev libxml2-dev)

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

# configure FOLDER [CMAKE OPTION]...   A folder that exists keeps its generator.
configure() {
    local folder=$1 generator=()
    shift
    [ -f "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}
