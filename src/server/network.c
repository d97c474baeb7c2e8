#include "server/network.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/thread.h"

enum { STACK_BYTES = 1 << 20, MAX_INTERFACES = 64 };

struct pt_network {
    bool is_fixed;
    pt_site site;
    const pt_notes *notes;
    int socket;           // Until the server takes it over.
    pt_http_server *http; // The mover's, while that runs.
    bool has_mover;
    pthread_t mover;

    pthread_mutex_t lock; // Over the rest.
    pthread_cond_t changed;
    pt_access access;
    bool wants_network;
    bool closing;
};

pt_network *pt_network_open(const pt_access_options *options, pt_access *access, pt_error *error) {
    pt_network *network = pt_allocate(1, sizeof *network, error);
    int socket = network ? pt_access_open(access, options, error) : -1;
    if (socket < 0) {
        free(network);
        return NULL;
    }
    *network = (pt_network){.is_fixed = options->host != NULL,
                            .socket = socket,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .access = *access,
                            .wants_network = !access->is_loopback};
    return network;
}

static bool start_http(pt_network *network, int socket, pt_error *error) {
    network->http = socket >= 0 ? pt_http_server_start(socket, &network->site, error) : NULL;
    if (!network->http && socket >= 0)
        close(socket);
    return network->http != NULL;
}

static bool listen_again(pt_network *network) {
    pt_error error;
    if (start_http(network, pt_access_move(&network->access, network->wants_network, &error),
                   &error))
        return true;
    pt_note(network->notes, "%s", error.message);
    return false;
}

// Another program may have the port on the other address. The switch then goes off.
static void move(pt_network *network) {
    pthread_mutex_unlock(&network->lock);
    pt_http_server_stop(network->http);
    pthread_mutex_lock(&network->lock);
    if (!listen_again(network) && network->wants_network) {
        network->wants_network = false;
        pt_access_store_switch(false, &(pt_error){0});
        listen_again(network);
    }
}

static void *follow_switch(void *context) {
    pt_network *network = context;
    pthread_mutex_lock(&network->lock);
    while (!network->closing) {
        if (network->http && network->wants_network == network->access.is_loopback)
            move(network);
        else
            pthread_cond_wait(&network->changed, &network->lock);
    }
    pthread_mutex_unlock(&network->lock);
    return NULL;
}

bool pt_network_serve(pt_network *network, const pt_site *site, const pt_notes *notes,
                      pt_error *error) {
    int socket = network->socket;
    network->socket = -1;
    network->site = *site;
    network->notes = notes;
    network->has_mover =
        start_http(network, socket, error) &&
        pt_thread_start(&network->mover, STACK_BYTES, follow_switch, network, error);
    return network->has_mover;
}

void pt_network_close(pt_network *network) {
    if (!network)
        return;
    pthread_mutex_lock(&network->lock);
    network->closing = true;
    pthread_cond_signal(&network->changed);
    pthread_mutex_unlock(&network->lock);
    if (network->has_mover)
        pthread_join(network->mover, NULL);
    pt_http_server_stop(network->http);
    if (network->socket >= 0)
        close(network->socket);
    free(network);
}

bool pt_network_switch(pt_network *network, bool is_on, pt_error *error) {
    if (network->is_fixed)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "--host has fixed the address; start 'palmtune serve' without it");
    pthread_mutex_lock(&network->lock);
    bool stored = pt_access_store_switch(is_on, error);
    // Not even a full disk may keep the server open to the network.
    bool closes = !is_on && network->wants_network;
    if (stored || closes)
        network->wants_network = is_on;
    if (!stored && closes)
        pt_error_prefix(error, "the switch is off, but only until the next start");
    pthread_cond_signal(&network->changed);
    pthread_mutex_unlock(&network->lock);
    return stored;
}

// Not getifaddrs: musl's asks the kernel for its links, which Android refuses to an app.
static void add_urls(json_t *urls, size_t port) {
    struct ifreq interfaces[MAX_INTERFACES] = {0};
    struct ifconf list = {.ifc_len = sizeof interfaces, .ifc_req = interfaces};
    int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (any < 0)
        return;
    size_t count = ioctl(any, SIOCGIFCONF, &list) == 0 ? list.ifc_len / sizeof *interfaces : 0;
    for (struct ifreq *one = interfaces; one < interfaces + count; one++) {
        const struct sockaddr_in *address = (const void *)&one->ifr_addr;
        char host[INET_ADDRSTRLEN];
        // The flags take the address's place.
        if (inet_ntop(AF_INET, &address->sin_addr, host, sizeof host) &&
            ioctl(any, SIOCGIFFLAGS, one) == 0 &&
            (one->ifr_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            json_array_append_new(urls, json_sprintf("http://%s:%zu", host, port));
    }
    close(any);
}

json_t *pt_network_describe(pt_network *network) {
    pthread_mutex_lock(&network->lock);
    pt_access access = network->access;
    bool is_on = network->wants_network;
    pthread_mutex_unlock(&network->lock);
    json_t *urls = json_array();
    if (is_on && network->is_fixed && strcmp(access.url, access.own_url) == 0)
        json_array_append_new(urls, json_string(access.url));
    else if (is_on)
        add_urls(urls, access.port);
    return json_pack("{ss ss sb so sb}", "key", access.key.text, "url", access.own_url,
                     "local_network", is_on, "network_urls", urls, "network_fixed",
                     network->is_fixed);
}
