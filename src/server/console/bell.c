#include "server/console/bell.h"

#include <sys/eventfd.h>
#include <unistd.h>

bool pt_bell_join(pt_bell *bell, pt_bell_listener *listener, pt_error *error) {
    listener->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (listener->descriptor < 0)
        return PT_FAIL_ERRNO(error, "cannot open a stream of events");
    pthread_mutex_lock(&bell->lock);
    listener->next = bell->listeners;
    bell->listeners = listener;
    pthread_mutex_unlock(&bell->lock);
    return true;
}

void pt_bell_leave(pt_bell *bell, pt_bell_listener *listener) {
    pthread_mutex_lock(&bell->lock);
    pt_bell_listener **link = &bell->listeners;
    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
    pthread_mutex_unlock(&bell->lock);
    close(listener->descriptor);
}

void pt_bell_ring(pt_bell *bell) {
    pthread_mutex_lock(&bell->lock);
    for (const pt_bell_listener *listener = bell->listeners; listener; listener = listener->next)
        eventfd_write(listener->descriptor, 1);
    pthread_mutex_unlock(&bell->lock);
}
