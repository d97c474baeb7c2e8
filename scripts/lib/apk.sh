# shellcheck shell=bash
# Builds the APK from android/, with Debian's and Maven's tools in place of an SDK.
# shellcheck disable=SC2154 # common.sh sets checkout.

apk_packages=(aapt apksigner binutils default-jdk-headless maven unzip zip zipalign)

# Debian's aapt2 cannot read the resources of Android 15 and later.
android_framework=org.robolectric:android-all:14-robolectric-10818077
android_dexer=com.android.tools:r8:9.6.3
android_min_sdk=28
android_target_sdk=35

# maven GOAL ARGS...: a goal of Maven's dependency plugin, with the repositories of android/pom.xml.
maven() {
    quietly mvn --batch-mode --quiet --file "$checkout/android/pom.xml" \
        "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:$1" "${@:2}"
}

fill_artifact() {
    echo "Downloading $2"
    maven copy -Dartifact="$2" -DoutputDirectory="$1" || die "Maven could not get $2"
}

# artifact COORDINATES: prints the path of its file.
artifact() {
    local folder
    folder=$(cached "maven-${1//:/-}" fill_artifact "$1")
    echo "$folder"/*
}

fill_robolectric() {
    local library
    maven copy-dependencies -DoutputDirectory="$1" || die "Maven could not get Robolectric"
    for library in "$1"/*.aar; do
        unzip -p "$library" classes.jar >"${library%.aar}.jar"
    done
}

# Prints the folder of the jars that the shell's tests need.
robolectric_folder() {
    cached "robolectric-$(digest <"$checkout/android/pom.xml")" fill_robolectric
}

# compile_java FOLDER CLASS_PATH SOURCE...
# "classfile" is not about our code: the framework's jar names annotations that it lacks.
compile_java() {
    javac --release 17 -proc:none -encoding UTF-8 -Xlint:all,-classfile -Werror -d "$1" -cp "$2" "${@:3}"
}

# compile_shell FOLDER VERSION_CODE: makes resources.apk and classes/ there.
compile_shell() {
    local folder=$1 framework version
    install_packages "${apk_packages[@]}"
    framework=$(artifact "$android_framework")
    version=$(sed -n 's/^project(palmtune VERSION \([0-9.]*\).*/\1/p' "$checkout/CMakeLists.txt")
    quietly aapt2 compile --dir "$checkout/android/res" -o "$folder/resources.zip"
    # This aapt2 does not know the element <property>, and only warns of it with the last flag.
    quietly aapt2 link -I "$framework" --manifest "$checkout/android/AndroidManifest.xml" \
        --min-sdk-version $android_min_sdk --target-sdk-version $android_target_sdk \
        --version-code "$2" --version-name "$version" --java "$folder/generated" -0 arsc \
        -o "$folder/resources.apk" "$folder/resources.zip" --warn-manifest-validation
    compile_java "$folder/classes" "$framework" "$checkout"/android/src/dev/palmtune/*.java \
        "$folder/generated/dev/palmtune/R.java"
}

# run_dexer MAIN ARGS...: MAIN is a class or a source file with the command line of D8 or R8.
run_dexer() {
    local framework dexer jdk
    framework=$(artifact "$android_framework")
    dexer=$(artifact "$android_dexer")
    jdk=$(dirname "$(dirname "$(realpath "$(command -v javac)")")")
    java -XX:TieredStopAtLevel=1 -cp "$dexer" "$1" --release \
        --min-api $android_min_sdk --lib "$framework" --lib "$jdk" "${@:2}"
}

# Android installs an update only if it has the same key, so the key must outlive the checkout.
signing_folder() {
    local folder
    folder=$(realpath -m "${PALMTUNE_SIGNING:-${XDG_DATA_HOME:-$HOME/.local/share}/palmtune-signing}")
    [[ $folder/ != "$checkout"/* ]] || die "the signing key must be outside the checkout, not in $folder"
    (umask 077 && mkdir -p "$folder")
    echo "$folder"
}

make_key() (
    umask 077
    rm -f "$1/key.draft"
    head -c 24 /dev/urandom | base64 >"$1/password"
    quietly keytool -genkeypair -keystore "$1/key.draft" -storetype PKCS12 -alias palmtune \
        -storepass:file "$1/password" -keyalg EC -groupname secp256r1 -validity 18000 -dname CN=palmtune
    mv "$1/key.draft" "$1/key.p12"
    echo "Made a signing key in $1. Keep it: an update with another key means losing the app's data." >&2
)

# The minutes since 2020, so that it also rises from one machine to another, or else one more.
next_version_code() {
    local last=0 code=$((($(date +%s) - 1577836800) / 60))
    [[ ! -e $1/version-code ]] || last=$(<"$1/version-code")
    [[ $last =~ ^[0-9]+$ ]] || die "$1/version-code must hold a number"
    ((code > last)) || code=$((last + 1))
    echo "$code" >"$1/version-code.draft"
    mv "$1/version-code.draft" "$1/version-code"
    echo "$code"
}

# A script may stand in for the program, to give it flags or variables.
check_llama_server() {
    [[ $(head -c 2 "$1" | tr -d '\0') != '#!' ]] || return 0
    local facts
    facts=$(LC_ALL=C readelf --file-header --program-headers "$1" 2>/dev/null) || true
    [[ $facts == *AArch64* && $facts != *ld-linux* && $facts != *ld-musl* ]] ||
        die "$1 is not a program for Android on arm64; build llama.cpp with the NDK"
}

# pack_llama_cpp FOLDER LIBRARIES: Android unpacks only the names lib*.so, into one folder.
pack_llama_cpp() {
    local server=$1/llama-server library needed
    [[ -f $server ]] || server=$1/bin/llama-server
    [[ -f $server ]] || die "there is no llama-server in $1 or in its bin"
    check_llama_server "$server"
    for library in "$1"/{,bin/,lib/}lib*.so; do
        [[ ! -f $library || -e $2/${library##*/} ]] || cp "$library" "$2"
    done
    cp "$server" "$2/libllama-server.so"
    for needed in $(LC_ALL=C readelf --dynamic "$2"/* 2>/dev/null | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
        case $needed in
        libllama*.so | libggml*.so | libmtmd.so | libc++_shared.so | libomp.so)
            [[ -e $2/$needed ]] || die "the build needs $needed; copy it into $1"
            ;;
        libllama*.so.* | libggml*.so.* | libmtmd.so.*)
            die "the build needs $needed, but Android unpacks only names that end in .so"
            ;;
        esac
    done
}

# build_apk EXECUTABLE APK [--llama-cpp FOLDER]
build_apk() (
    executable=$1
    apk=$(realpath -m "$2")
    (($# == 2)) || [[ $# == 4 && $3 == --llama-cpp ]] || usage
    install_packages "${apk_packages[@]}"
    work=$(mktemp -d)
    trap 'rm -rf "$work" "$apk.draft"' EXIT
    libraries=$work/pack/lib/arm64-v8a
    mkdir -p "$libraries" "${apk%/*}"
    cp "$executable" "$libraries/libpalmtune.so"
    notices=$(dirname "$executable")/NOTICES.txt
    [[ ! -e $notices ]] || install -D -m 644 "$notices" "$work/pack/assets/NOTICES.txt"
    (($# == 2)) || pack_llama_cpp "$4" "$libraries"

    signing=$(signing_folder)
    exec 8>"$signing/lock"
    flock 8
    [[ -e $signing/key.p12 ]] || make_key "$signing"
    code=$(next_version_code "$signing")

    compile_shell "$work" "$code"
    run_dexer com.android.tools.r8.D8 --output "$work/pack" "$work"/classes/dev/palmtune/*.class
    (cd "$work/pack" && zip -qrXD9 ../resources.apk .)
    zipalign -f -p 4 "$work/resources.apk" "$work/aligned.apk"
    apksigner sign --ks "$signing/key.p12" --ks-pass "file:$signing/password" \
        --v4-signing-enabled false --out "$apk.draft" "$work/aligned.apk"
    mv "$apk.draft" "$apk"
)
