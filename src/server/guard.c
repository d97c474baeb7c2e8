#include "server/guard.h"

#include <arpa/inet.h>
#include <mbedtls/constant_time.h>

static bool has_name(pt_names names, pt_span name) {
    for (size_t i = 0; i < names.count; i++) {
        size_t size = strlen(names.items[i]);
        if (size && names.items[i][size - 1] == '/') // As copied from a browser.
            size--;
        if (size == name.size && strncasecmp(names.items[i], name.data, size) == 0)
            return true;
    }
    return false;
}

// Whether `text` has none of `marks`, but for a last slash.
static bool lacks(const char *text, const char *marks) {
    const char *mark = text + strcspn(text, marks);
    return mark > text && (!*mark || strcmp(mark, "/") == 0);
}

bool pt_guard_check(const pt_guard *guard, pt_error *error) {
    for (size_t i = 0; i < guard->hosts.count; i++)
        if (!lacks(guard->hosts.items[i], ":/*, "))
            return PT_FAIL(error,
                           "the host '%s' must be one name with no port, such as phone.local",
                           guard->hosts.items[i]);
    for (size_t i = 0; i < guard->origins.count; i++) {
        const char *site = strstr(guard->origins.items[i], "://");
        if (!site || !lacks(site + strlen("://"), "/*, "))
            return PT_FAIL(
                error, "the origin '%s' must be one site with no path, such as https://app.example",
                guard->origins.items[i]);
    }
    return true;
}

static bool is_address(int family, pt_span name) {
    char text[INET6_ADDRSTRLEN] = "";
    if (name.size >= sizeof text)
        return false;
    memcpy(text, name.data, name.size);
    return inet_pton(family, text, &(struct in6_addr){0}) == 1;
}

// The port is not checked, since a tunnel such as adb's changes it.
bool pt_guard_allows_host(const pt_guard *guard, const char *host) {
    if (!host)
        return false;
    if (*host == '[')
        return is_address(AF_INET6, (pt_span){host + 1, strcspn(host + 1, "]")});
    pt_span name = {host, strcspn(host, ":")};
    return is_address(AF_INET, name) || pt_span_is_any_case(name, "localhost") ||
           has_name(guard->hosts, name);
}

// What follows `start`, in any letter case, or NULL.
static const char *after(const char *text, const char *start) {
    return text && strncasecmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

bool pt_guard_allows_origin(const pt_guard *guard, const char *origin, const char *host) {
    const char *site = after(origin, "http://");
    return !origin || (site && strcasecmp(site, host) == 0) ||
           has_name(guard->origins, pt_span_of(origin));
}

bool pt_guard_allows_key(const pt_guard *guard, const char *authorization) {
    const char *key = after(authorization, "Bearer ");
    size_t size = strlen(guard->key);
    return key && strlen(key) == size && mbedtls_ct_memcmp(key, guard->key, size) == 0;
}
