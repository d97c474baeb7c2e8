#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "device/sensors.h"

enum { POLL_NANOSECONDS = 100000000, SECOND = 1000000000 };

struct pt_power_meter {
    const char *root;
    pt_power latest; // Polling ends when it is unavailable.
    size_t updates;
    size_t polls; // Since the first update,
    double sum;   // and their watts.

    bool polling;
    bool stopping;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t stop;
};

static void poll_gauge(pt_power_meter *meter) {
    pt_power power = pt_power_read(meter->root);
    meter->updates += power.watts != meter->latest.watts;
    meter->latest = power;
    if (meter->updates > 0) {
        meter->polls++;
        meter->sum += power.watts;
    }
}

static bool wait_for_turn(pt_power_meter *meter) {
    struct timespec turn;
    clock_gettime(CLOCK_REALTIME, &turn);
    turn.tv_sec += (turn.tv_nsec + POLL_NANOSECONDS) / SECOND;
    turn.tv_nsec = (turn.tv_nsec + POLL_NANOSECONDS) % SECOND;
    pthread_mutex_lock(&meter->mutex);
    for (int status = 0; status == 0 && !meter->stopping;)
        status = pthread_cond_timedwait(&meter->stop, &meter->mutex, &turn);
    bool go_on = !meter->stopping;
    pthread_mutex_unlock(&meter->mutex);
    return go_on;
}

static void *keep_polling(void *context) {
    pt_power_meter *meter = context;
    while (!meter->latest.unavailable && wait_for_turn(meter))
        poll_gauge(meter);
    return NULL;
}

pt_power_meter *pt_power_meter_start(const char *root) {
    pt_power_meter *meter = malloc(sizeof *meter);
    if (!meter)
        return NULL;
    *meter = (pt_power_meter){.root = root,
                              .latest = pt_power_read(root),
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .stop = PTHREAD_COND_INITIALIZER};
    if (meter->latest.unavailable)
        return meter;
    meter->polling = pthread_create(&meter->thread, NULL, keep_polling, meter) == 0;
    if (!meter->polling)
        meter->latest = (pt_power){NAN, "the meter's thread could not start"};
    return meter;
}

pt_power pt_power_meter_stop(pt_power_meter *meter) {
    if (!meter)
        return (pt_power){NAN, "there is no memory for the meter"};
    if (meter->polling) {
        pthread_mutex_lock(&meter->mutex);
        meter->stopping = true;
        pthread_cond_signal(&meter->stop);
        pthread_mutex_unlock(&meter->mutex);
        pthread_join(meter->thread, NULL);
    }
    pt_power power = meter->latest;
    if (!power.unavailable && meter->updates < PT_POWER_MIN_UPDATES)
        power = (pt_power){NAN, "the battery's gauge changed too seldom in so short a run"};
    else if (!power.unavailable)
        power.watts = meter->sum / (double)meter->polls;
    free(meter);
    return power;
}
