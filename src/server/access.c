#include "server/access.h"

#include <ctype.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "store/database.h"
#include "store/folders.h"

#define KEY_SETTING "api-key"
#define PORT_SETTING "port"
#define SWITCH_SETTING "local network"
#define ANY_ADDRESS "0.0.0.0"

static bool generate_key(pt_setting_text *key, pt_error *error) {
    uint8_t bytes[16];
    if (syscall(SYS_getrandom, bytes, sizeof bytes, 0) != sizeof bytes) // Termux has no wrapper.
        return PT_FAIL_ERRNO(error, "cannot generate a key");
    char *end = stpcpy(key->text, "sk-");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(end + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static bool take_key(pt_setting_text *key, const char *given, pt_error *error) {
    size_t size = 0;
    while (isgraph((unsigned char)given[size]))
        size++;
    if (size == 0 || given[size] || size >= sizeof key->text)
        return PT_FAIL(error, "a key must have 1 to %zu characters of ASCII, and no space",
                       sizeof key->text - 1);
    memcpy(key->text, given, size + 1);
    return true;
}

static bool find_key(pt_setting_text *key, const char *folder, const pt_access_options *options,
                     pt_error *error) {
    if (options->key)
        return take_key(key, options->key, error);
    if (!pt_database_make_private(folder, error) ||
        !pt_setting_load_text(folder, KEY_SETTING, key, error))
        return false;
    return (*key->text && !options->renews_key) ||
           (generate_key(key, error) &&
            pt_setting_save_text(folder, KEY_SETTING, key->text, error));
}

// Reads the address back, since the system may have picked the port.
static bool describe(pt_access *access, int listener) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[64];
    char port[8];
    if (getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    bool is_v6 = address.ss_family == AF_INET6;
    bool is_any = strcmp(host, is_v6 ? "::" : ANY_ADDRESS) == 0;
    const char *loopback = is_v6 ? "::1" : "127.0.0.1";
    snprintf(access->url, sizeof access->url, is_v6 ? "http://[%s]:%s" : "http://%s:%s", host,
             port);
    snprintf(access->own_url, sizeof access->own_url, is_v6 ? "http://[%s]:%s" : "http://%s:%s",
             is_any ? loopback : host, port);
    access->port = strtoul(port, NULL, 10);
    access->is_loopback = strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0;
    return true;
}

static int listen_at(pt_access *access, const char *host, size_t port, pt_error *error) {
    if (!host || strcasecmp(host, "localhost") == 0)
        host = "127.0.0.1";
    char service[24];
    snprintf(service, sizeof service, "%zu", port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo(host, service, &hints, &found) != 0) {
        pt_error_set(error, "the host '%s' is not an address such as 127.0.0.1 or 0.0.0.0", host);
        return -1;
    }
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    // Without SO_REUSEADDR, a restart would have to wait for the old connections to time out.
    bool ok = listener >= 0 &&
              setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(listener, found->ai_addr, found->ai_addrlen) == 0 &&
              listen(listener, SOMAXCONN) == 0 && describe(access, listener);
    if (!ok)
        pt_error_set_errno(error, "cannot listen on %s, port %zu", host, port);
    if (!ok && listener >= 0)
        close(listener);
    freeaddrinfo(found);
    return ok ? listener : -1;
}

int pt_access_open(pt_access *access, const pt_access_options *options, pt_error *error) {
    pt_folders folders;
    const char *folder = folders.data.text;
    bool is_stored = options->port == PT_STORED_PORT;
    size_t port = is_stored ? PT_DEFAULT_PORT : (size_t)options->port;
    size_t is_on = 0;
    if (!pt_folders_find(&folders, error) ||
        (!options->host && !pt_setting_load(folder, SWITCH_SETTING, 1, &is_on, error)) ||
        (is_stored && !pt_setting_load(folder, PORT_SETTING, PT_MAX_PORT, &port, error)))
        return -1;
    int listener = listen_at(access, is_on ? ANY_ADDRESS : options->host, port, error);
    if (listener < 0)
        return -1;
    if (find_key(&access->key, folder, options, error) &&
        (options->port <= 0 || pt_setting_save(folder, PORT_SETTING, port, error)))
        return listener;
    close(listener);
    return -1;
}

int pt_access_move(pt_access *access, bool to_local_network, pt_error *error) {
    return listen_at(access, to_local_network ? ANY_ADDRESS : NULL, access->port, error);
}

bool pt_access_store_switch(bool is_on, pt_error *error) {
    pt_folders folders;
    return pt_folders_find(&folders, error) &&
           pt_setting_save(folders.data.text, SWITCH_SETTING, is_on, error);
}

void pt_access_link(const pt_access *access, pt_buffer *link) {
    pt_buffer_print(link, "%s/#key=", access->own_url);
    for (const char *at = access->key.text; *at; at++)
        pt_buffer_print(link, isalnum((unsigned char)*at) || strchr("-._", *at) ? "%c" : "%%%02X",
                        *at);
}
