# shellcheck shell=bash
# How each library of the static program is built, with only what palmtune uses of it.
# `build_NAME SYSROOT` runs in the unpacked source, with CC and AR set for the target.

with_cmake() {
    cmake -S . -B built -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_SYSROOT="$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX=/usr \
        -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF "${@:2}"
    DESTDIR=$1 ninja -C built -j "$(nproc)" install
}

# with_configure SYSROOT FOLDER OPTIONS...: installs what is made in that folder.
with_configure() {
    CONFIG_SHELL=/bin/sh sh configure --host=aarch64-linux-musl --prefix=/usr --disable-shared \
        --disable-dependency-tracking "${@:3}"
    # Debian's patches make the generated files look stale, though they still work.
    make -C "$2" -j "$(nproc)" {ACLOCAL,AUTOCONF,AUTOHEADER,AUTOMAKE}=: DESTDIR="$PWD/installed" install
    cp -r installed/usr "$1"
}

# from_one_file SYSROOT NAME FLAGS...: NAME.c and NAME.h are the whole library.
from_one_file() {
    "$CC" -c "${@:3}" "$2.c"
    "$AR" rcs "$1/usr/lib/lib$2.a" "$2.o"
    cp "$2.h" "$1/usr/include"
}

# describe SYSROOT PACKAGE LIBRARIES: the upstream files leave out what a static link needs.
describe() {
    printf '%s\n' "Name: $2" "Description: $2" "Version: $(dpkg-parsechangelog -S Version)" \
        "Libs: $3" >"$1/usr/lib/pkgconfig/$2.pc"
}

# Its header guesses at uintptr_t unless told that there is one.
build_cmocka() {
    printf '#include <stdint.h>\n#define _UINTPTR_T\n' | cat - include/cmocka.h >cmocka.h
    cp src/cmocka.c .
    from_one_file "$1" cmocka -O1 -I. -Iinclude \
        -DHAVE_{GCC_THREAD_LOCAL_STORAGE,INTTYPES_H,SIGLONGJMP,SIGNAL_H,STRINGS_H,STRSIGNAL}
    describe "$1" cmocka -lcmocka
}

build_curl() {
    CFLAGS=-Os with_cmake "$1" -DBUILD_CURL_EXE=OFF -DBUILD_TESTING=OFF -DENABLE_MANUAL=OFF \
        -DPICKY_COMPILER=OFF -DHTTP_ONLY=ON -DCURL_USE_MBEDTLS=ON -DCURL_ZLIB=OFF \
        -DUSE_LIBIDN2=OFF -DCURL_USE_LIB{PSL,SSH2}=OFF \
        -DCURL_DISABLE_{ALTSVC,COOKIES,DOH,GETOPTIONS,HSTS,NETRC,NTLM,PROGRESS_METER}=ON \
        -DHAVE_POLL_FINE=ON -DCURL_CA_PATH=none -DCURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt
    describe "$1" libcurl "-lcurl -lmbedtls -lmbedx509 -lmbedcrypto"
}

build_jansson() {
    with_cmake "$1" -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF -DJANSSON_WITHOUT_TESTS=ON
    describe "$1" jansson -ljansson
}

# src/musl/termcap.c stands in for the terminal library, so configure is shown an empty one.
# shellcheck disable=SC2154 # common.sh sets checkout.
build_libedit() {
    "$AR" rcs "$1/usr/lib/libtermcap.a"
    cp "$checkout/src/musl/termcap.h" "$1/usr/include"
    CFLAGS="-Os -include stdc-predef.h" ac_cv_lib_termcap_tgetent=yes \
        with_configure "$1" src --disable-examples
    describe "$1" libedit -ledit
}

build_libmicrohttpd() {
    CFLAGS=-Os with_configure "$1" src --disable-{bauth,curl,dauth,doc,epoll,examples,https} \
        --disable-{httpupgrade,messages,nls,postprocessor,sendfile,thread-names}
    describe "$1" libmicrohttpd -lmicrohttpd
}

build_mbedtls() {
    with_cmake "$1" -DENABLE_{PROGRAMS,TESTING}=OFF -DMBEDTLS_FATAL_WARNINGS=OFF
}

build_pcre2() {
    with_cmake "$1" -DPCRE2_SUPPORT_JIT=ON -DPCRE2_BUILD_{PCRE2GREP,TESTS}=OFF
    describe "$1" libpcre2-8 -lpcre2-8
}

# Temporary tables stay in memory, since Android has no /tmp.
build_sqlite3() {
    make -f Makefile.linux-gcc TOP=. BCC=clang-19 sqlite3.c
    from_one_file "$1" sqlite3 -Os -DSQLITE_TEMP_STORE=3 -DSQLITE_DEFAULT_MEMSTATUS=0 \
        -DHAVE_{FDATASYNC,LOCALTIME_R,USLEEP} \
        -DSQLITE_OMIT_{DEPRECATED,LOAD_EXTENSION,SHARED_CACHE}
    describe "$1" sqlite3 -lsqlite3
}

build_xxhash() {
    from_one_file "$1" xxhash -O3
    describe "$1" libxxhash -lxxhash
}
