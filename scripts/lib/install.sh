# shellcheck shell=bash
# Installs what the project needs, when it is missing.

# shellcheck disable=SC2034 # The scripts that source this file use the lists.
{
    build_packages=(
        binutils ca-certificates clang-19 cmake libc6-dev libcurl4-openssl-dev libedit-dev libjansson-dev
        libmbedtls-dev libmicrohttpd-dev libpcre2-dev libsqlite3-dev libxxhash-dev ninja-build pkgconf
    )
    termux_packages=(
        clang cmake libcurl libedit libjansson libmicrohttpd libsqlite mbedtls ninja pcre2 pkg-config
        xxhash
    )
    # The console is bundled with whichever Node.js is on the PATH.
    if ! hash node npm 2>/dev/null; then
        build_packages+=(nodejs npm)
        termux_packages+=(nodejs-lts npm)
    fi
    # SQLite's source is put together by Tcl.
    static_packages=(clang-19 cmake debian-archive-keyring dpkg-dev lld-19 llvm-19 make ninja-build tcl)
    # llvm-19 also puts line numbers in the sanitizers' reports.
    test_packages=(
        "${build_packages[@]}" "${static_packages[@]}" chromium clang-format-19 clang-tidy-19 curl
        gcc-12 git libclang-rt-19-dev libcmocka-dev python3-venv qemu-user shellcheck
    )
}

# True on Ubuntu too, but not in Termux, whose apt has other packages.
on_debian() {
    [[ -e /etc/debian_version ]]
}

on_termux() {
    [[ ${TERMUX_VERSION:-} || ${PREFIX:-} == */com.termux/* ]]
}

# install_packages PACKAGE...: writes only to standard error, and leaves standard input unread.
install_packages() {
    local package missing=() as_root=()
    for package; do
        dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -x installed >/dev/null || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)) && ! on_termux; then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    # One unreachable source fails the update, though the packages may come from another.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-install-recommends --no-remove "${missing[@]}" >/dev/null ||
        die "apt could not install ${missing[*]}"
} >&2 </dev/null

fill_python() {
    echo "Installing the Python tools into $1"
    /usr/bin/python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
}

# Installs the linters and test tools, and puts the Python ones first on PATH.
# shellcheck disable=SC2154 # common.sh sets checkout.
install_test_tools() {
    on_debian || die "the tests need Debian 12 or a later relative, for its packages"
    install_packages "${test_packages[@]}"
    local requirements=$checkout/tests/requirements.txt recipe environment
    recipe=$({ /usr/bin/python3 --version && cat "$requirements"; } | digest)
    environment=$(cached "python-$recipe" fill_python "$requirements")
    PATH=$environment/bin:$PATH
}
