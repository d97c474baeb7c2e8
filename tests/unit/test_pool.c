// Nothing here depends on speed: a test waits for a state, and gives up only to avoid hanging.
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "base/random.h"
#include "engine/native/pool.h"
#include "support/check.h"
#include "support/hurried_clock.h"

enum { MOST_THREADS = 8, MOST_STEPS = 12, MOST_ITEMS = 70, MOST_NAPS = 50000 };

// What the caller's thread had before any pool, and must have after every run.
static pt_cpu_set first_cores;

// For `while (!state && nap(&naps))`.
static bool nap(size_t *naps) {
    usleep(200);
    return ++*naps < MOST_NAPS;
}

static pt_cpu_set cores_of(pid_t thread) {
    pt_cpu_set cores = {0};
    syscall(SYS_sched_getaffinity, thread, sizeof cores.words, cores.words);
    return cores;
}

static bool has_cores(pid_t thread, pt_cpu_set cores) {
    pt_cpu_set own = cores_of(thread);
    return pt_cpu_set_equal(&own, &cores);
}

static pt_cpu_set only(size_t cpu) {
    pt_cpu_set cores = {0};
    pt_cpu_set_add(&cores, cpu);
    return cores;
}

static pt_cpu_set one_core(void) {
    return only((size_t)sched_getcpu());
}

static pt_cpu_set several_cores(void) {
    if (pt_cpu_set_count(&first_cores) < 2)
        skip();
    return first_cores;
}

static pt_pool *create(pt_cpu_set cores, size_t threads) {
    pt_error error;
    pt_pool *pool = pt_pool_create(&(pt_team){cores, threads}, &error);
    assert_succeeded(pool, &error);
    return pool;
}

static void run(pt_pool *pool, const pt_step *steps, size_t count) {
    pt_error error;
    assert_succeeded(pt_pool_run(pool, steps, count, NULL, &error), &error);
    assert_true(has_cores(0, first_cores));
}

// The counts are not atomic, so that ThreadSanitizer checks the order too.
typedef struct tally {
    const struct tally *before; // The last step that has items.
    size_t items;
    size_t runs[MOST_ITEMS];
    bool early[MOST_ITEMS];
    size_t *by_worker;
} tally;

static void count_item(const void *context, size_t item, size_t worker) {
    tally *own = (tally *)context;
    for (size_t i = 0; own->before && i < own->before->items; i++)
        own->early[item] |= own->before->runs[i] == 0;
    if (item % 16 == 1) // Lets the others overtake, also on one core.
        usleep(1);
    own->runs[item]++;
    own->by_worker[worker]++;
}

typedef struct plan {
    size_t count, items;
    pt_step steps[MOST_STEPS];
    tally tallies[MOST_STEPS];
    size_t by_worker[MOST_THREADS];
} plan;

static void add_step(plan *list, size_t items) {
    tally *own = &list->tallies[list->count];
    *own = (tally){.items = items, .by_worker = list->by_worker};
    for (const tally *earlier = list->tallies; earlier < own; earlier++)
        own->before = earlier->items ? earlier : own->before;
    list->steps[list->count++] = (pt_step){.run = count_item, .context = own, .items = items};
    list->items += items;
}

static void check_seeded_lists(pt_pool *pool, size_t threads, size_t lists) {
    static const size_t most_items[] = {0, 1, 4, MOST_ITEMS};
    pt_random random = {threads};
    while (lists--) {
        plan list = {0};
        for (size_t steps = pt_random_next(&random) % (MOST_STEPS + 1); steps > 0; steps--) {
            size_t most = most_items[pt_random_next(&random) % PT_COUNT(most_items)];
            add_step(&list, pt_random_next(&random) % (most + 1));
        }
        run(pool, list.steps, list.count);
        for (const tally *step = list.tallies; step < list.tallies + list.count; step++) {
            for (size_t item = 0; item < MOST_ITEMS; item++) {
                assert_int_equal(step->runs[item], item < step->items);
                assert_false(step->early[item]);
            }
        }
        size_t by_team = 0;
        for (size_t worker = 0; worker < threads; worker++)
            by_team += list.by_worker[worker];
        assert_int_equal(by_team, list.items);
    }
}

static void each_item_runs_once_and_after_the_step_before(void **state) {
    (void)state;
    for (size_t threads = 1; threads <= MOST_THREADS; threads++) {
        pt_pool *pool = create((pt_cpu_set){0}, threads);
        check_seeded_lists(pool, threads, 30);
        pt_pool_free(pool);
    }
}

static void eight_threads_can_share_one_core(void **state) {
    (void)state;
    pt_pool *pool = create(one_core(), MOST_THREADS);
    check_seeded_lists(pool, MOST_THREADS, 30);
    assert_false(pt_pool_cores_refused(pool));
    pt_pool_free(pool);
}

// A step that ends only when each thread holds one of its items.
typedef struct meeting {
    size_t threads;
    size_t staller; // This worker then waits to be lent a core, for up to MOST_NAPS - naps.
    size_t naps;
    atomic_size_t arrived;
    pid_t ids[MOST_THREADS];
    pt_cpu_set cores[MOST_THREADS]; // On arrival.
    pt_cpu_set borrowed;
} meeting;

static void attend(const void *context, size_t item, size_t worker) {
    (void)item;
    meeting *all = (meeting *)context;
    all->ids[worker] = (pid_t)syscall(SYS_gettid);
    all->cores[worker] = cores_of(0);
    all->arrived++;
    for (size_t naps = 0; all->arrived < all->threads && nap(&naps);) {
    }
    if (worker != all->staller)
        return;
    do
        all->borrowed = cores_of(0);
    while (pt_cpu_set_count(&all->borrowed) > 1 && nap(&all->naps));
}

static void meet(pt_pool *pool, meeting *all) {
    run(pool, &(pt_step){.run = attend, .context = all, .items = all->threads}, 1);
    for (size_t worker = 0; worker < all->threads; worker++)
        assert_int_not_equal(all->ids[worker], 0);
}

static bool is_asleep(pid_t thread) {
    pt_path path;
    pt_error error;
    size_t size;
    assert_true(pt_path_format(&path, &error, "/proc/self/task/%d/stat", (int)thread));
    char *status = pt_read_file(path.text, 4096, &size, &error);
    assert_succeeded(status, &error);
    bool asleep = strstr(status, ") S ");
    free(status);
    return asleep;
}

static void assert_workers_rest_on(const meeting *all, pt_cpu_set cores) {
    for (size_t worker = 1; worker < all->threads; worker++) {
        pid_t id = all->ids[worker];
        for (size_t naps = 0; !(is_asleep(id) && has_cores(id, cores));)
            if (!nap(&naps))
                fail_msg("worker %zu is %s", worker, is_asleep(id) ? "on other cores" : "awake");
    }
}

static void idle_workers_sleep_on_their_cores_and_all_wake_again(void **state) {
    (void)state;
    pt_pool *pool = create(first_cores, MOST_THREADS);
    for (size_t round = 0; round < 40; round++) {
        meeting all = {.threads = MOST_THREADS, .staller = SIZE_MAX};
        meet(pool, &all);
        assert_workers_rest_on(&all, first_cores);
    }
    pt_pool_free(pool);
}

static void a_stalled_worker_is_lent_a_core_and_gives_it_back(void **state) {
    (void)state;
    pt_cpu_set cores = several_cores();
    for (size_t threads = 2; threads <= 4; threads++) {
        pt_pool *pool = create(cores, threads);
        for (size_t staller = 0; staller < threads; staller++) {
            meeting all = {.threads = threads, .staller = staller};
            meet(pool, &all);
            assert_int_equal(pt_cpu_set_count(&all.borrowed), 1);
            assert_true(pt_cpu_set_contains(&cores, &all.borrowed));
            assert_workers_rest_on(&all, cores);
        }
        assert_false(pt_pool_cores_refused(pool));
        pt_pool_free(pool);
    }
}

static void the_caller_joins_the_team_and_gets_its_own_cores_back(void **state) {
    (void)state;
    pt_cpu_set own = several_cores();
    pt_cpu_set team = one_core();
    pt_pool *pool = create(team, 3);
    assert_true(has_cores(0, own));
    meeting all = {.threads = 3, .staller = SIZE_MAX};
    meet(pool, &all);
    assert_int_equal(all.ids[0], syscall(SYS_gettid));
    for (size_t worker = 0; worker < all.threads; worker++)
        assert_true(pt_cpu_set_equal(&all.cores[worker], &team));
    pt_pool_free(pool);
}

static void refused_cores_are_reported_and_the_work_is_done(void **state) {
    (void)state;
    pt_cpu_set absent = only(PT_MAX_CPUS - 1);
    const pt_cpu_set teams[] = {absent, pt_cpu_set_union(&first_cores, &absent)};
    for (size_t team = 0; team < PT_COUNT(teams); team++) {
        for (size_t threads = 1; threads <= 2; threads++) {
            pt_pool *pool = create(teams[team], threads);
            check_seeded_lists(pool, threads, 5);
            assert_true(pt_pool_cores_refused(pool));
            pt_pool_free(pool);
        }
    }
}

// A loan could never be undone by asking for the team's cores again.
static void a_refused_team_is_not_left_on_one_core(void **state) {
    (void)state;
    pt_cpu_set own = several_cores();
    pt_pool *pool = create(only(PT_MAX_CPUS - 1), 2);
    meeting all = {.threads = 2, .staller = 1, .naps = MOST_NAPS - 200};
    meet(pool, &all);
    assert_workers_rest_on(&all, own);
    pt_pool_free(pool);
}

static void cancelling_skips_the_rest_and_leaves_the_pool_usable(void **state) {
    (void)state;
    for (size_t threads = 1; threads <= 4; threads++) {
        pt_pool *pool = create(one_core(), threads);
        // Only the caller reports, and a meeting makes sure that it gets an item.
        meeting all = {.threads = threads, .staller = SIZE_MAX};
        plan list = {0};
        add_step(&list, MOST_ITEMS);
        const pt_step steps[] = {{.run = attend, .context = &all, .items = threads}, list.steps[0]};
        size_t reports = 0;
        pt_progress progress = cancelling_after(&reports);
        pt_error error;
        clock_hurries = true;
        bool ran = pt_pool_run(pool, steps, 2, &(pt_progress_part){&progress, "", 0, 1}, &error);
        clock_hurries = false;
        assert_false(ran);
        assert_true(error.cancelled);
        for (size_t item = 0; item < MOST_ITEMS; item++)
            assert_int_equal(list.tallies[0].runs[item], 0);
        assert_true(has_cores(0, first_cores));
        check_seeded_lists(pool, threads, 5);
        pt_pool_free(pool);
    }
}

int main(void) {
    first_cores = cores_of(0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_runs_once_and_after_the_step_before),
        cmocka_unit_test(eight_threads_can_share_one_core),
        cmocka_unit_test(idle_workers_sleep_on_their_cores_and_all_wake_again),
        cmocka_unit_test(a_stalled_worker_is_lent_a_core_and_gives_it_back),
        cmocka_unit_test(the_caller_joins_the_team_and_gets_its_own_cores_back),
        cmocka_unit_test(refused_cores_are_reported_and_the_work_is_done),
        cmocka_unit_test(a_refused_team_is_not_left_on_one_core),
        cmocka_unit_test(cancelling_skips_the_rest_and_leaves_the_pool_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
