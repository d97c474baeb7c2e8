# shellcheck shell=bash
# Unpacks Debian packages of any release and architecture into a folder, leaving the system as it is.

debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands the field.
    apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Component: main' |
        sed -nE '\,/debian(\.list)?/$,p' | sed -n 1p
}

# debian_open ROOT RELEASE ARCHITECTURE [with-sources]: gives ROOT an apt of its own, with nothing
# installed.
debian_open() {
    local state=$1/apt release=$2 architecture=$3 mirror kind
    command -v apt-get >/dev/null || die "Debian's packages are fetched with apt-get, which is missing"
    [[ -r $debian_keyring ]] || die "$debian_keyring is missing: install debian-archive-keyring"
    mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
    [[ $mirror ]] || die "apt's sources name no Debian mirror: set DEBIAN_MIRROR to the URL of one"

    mkdir -p "$state"/{lists,archives}/partial "$state/empty"
    touch "$state/status"
    for kind in deb ${4:+deb-src}; do
        echo "$kind [signed-by=$debian_keyring] $mirror $release main"
    done >"$state/sources.list"
    debian_apt=(apt-get -qq
        -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/empty"
        -o "Dir::Etc::Preferences=$state/status" -o "Dir::Etc::PreferencesParts=$state/empty"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o APT::Default-Release= -o Acquire::Languages=none -o Acquire::Retries=3
        -o "APT::Sandbox::User=$(id -un)")
    "${debian_apt[@]}" update --error-on=any
}

# debian_fetch PACKAGE...: downloads packages and all that they depend on.
debian_fetch() {
    "${debian_apt[@]}" install --yes --download-only --no-install-recommends "$@"
}

# debian_fetch_alone ROOT PACKAGE...: downloads packages without their dependencies.
debian_fetch_alone() (
    cd "$1/apt/archives" && "${debian_apt[@]}" download "${@:2}"
)

# debian_fetch_sources ROOT PACKAGE...: downloads source packages into ROOT/apt/archives.
debian_fetch_sources() (
    cd "$1/apt/archives" && "${debian_apt[@]}" source --download-only --only-source "${@:2}" >/dev/null
)

# debian_extract ROOT: unpacks the binary packages that were downloaded.
debian_extract() {
    local package
    for package in "$1"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$1"
    done
}

# debian_unpack ROOT: the same, and removes the private apt.
debian_unpack() {
    local root=$1 link
    debian_extract "$root"
    rm -rf "$root/apt"
    # An absolute link would lead out of the folder, to the system's own files.
    find "$root" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
        ln -sfnr "$root$(readlink "$link")" "$link"
    done
}
