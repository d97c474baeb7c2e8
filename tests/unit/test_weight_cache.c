// The scratch folder holds the model, and is also the cache.
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/capability.h>

#include "base/numbers.h"
#include "engine/native/weight_cache.h"
#include "gguf/reader.h"
#include "support/check.h"
#include "support/hurried_clock.h"
#include "support/tiny_model.h"

enum { TEXT = 9 }; // Long enough to use the panel scales.

typedef struct logits {
    float rows[TEXT][TINY_VOCABULARY];
} logits;

typedef struct subject {
    const char *folder;
    pt_path model, packed;
    logits expected; // Without a cache.
} subject;

static pt_config usual_config(void) {
    return tiny_config(pt_tier_default(pt_features_here()), PT_KV_Q8, TEXT);
}

// Closes the engine, which may be NULL.
static bool score(pt_engine *engine, logits *result) {
    pt_scoring scoring = {tiny_text(0, TEXT), 0, keep_logits, result->rows};
    pt_error error;
    bool scored = engine && pt_engine_score(engine, &scoring, NULL, &error);
    pt_engine_close(engine);
    return scored;
}

static bool scores_as_expected(pt_engine *engine, const subject *of) {
    logits found;
    return score(engine, &found) &&
           memcmp((const char *)&found, (const char *)&of->expected, sizeof found) == 0;
}

static bool loads_well(const subject *of) {
    return scores_as_expected(open_engine(of->model.text, usual_config(), of->folder), of);
}

static void score_without_cache(subject *of) {
    assert_true(score(open_engine(of->model.text, usual_config(), NULL), &of->expected));
}

static subject make_subject(void **state, const char *quant) {
    subject result = {
        *state, write_tiny(state, "model", tiny_shape(&pt_plan_llama), quant), {""}, {{{0}}}};
    pt_error error;
    assert_succeeded(pt_weight_cache_path(*state, result.model.text, &result.packed, &error),
                     &error);
    score_without_cache(&result);
    return result;
}

static struct stat status_of(pt_path path) {
    struct stat status;
    assert_int_equal(stat(path.text, &status), 0);
    return status;
}

static bool exists(pt_path path) {
    return access(path.text, F_OK) == 0;
}

static void set_last_use(pt_path path, struct timespec when) {
    assert_int_equal(utimensat(AT_FDCWD, path.text, (struct timespec[]){when, when}, 0), 0);
}

// Loads the model, and tells whether that replaced its packed file.
static bool repacks(const subject *of) {
    int held = open(of->packed.text, O_RDONLY); // So that its inode is not used again.
    ino_t before = status_of(of->packed).st_ino;
    assert_true(loads_well(of));
    bool replaced = status_of(of->packed).st_ino != before;
    close(held);
    return replaced;
}

static void flip_byte(pt_path path, off_t at) {
    int file = open(path.text, O_RDWR);
    uint8_t byte = 0;
    assert_int_equal(pread(file, &byte, 1, at), 1);
    byte ^= 0x18;
    assert_int_equal(pwrite(file, &byte, 1, at), 1);
    close(file);
}

static void a_packed_file_is_reused_and_marked_as_used(void **state) {
    subject of = make_subject(state, "Q4_0");
    assert_true(loads_well(&of));
    set_last_use(of.packed, (struct timespec){1, 0});
    assert_false(repacks(&of));
    assert_true(status_of(of.packed).st_mtim.tv_sec > 1);

    of.model = scratch_path(state, "link");
    assert_int_equal(symlink("model", of.model.text), 0);
    assert_false(repacks(&of));
    assert_int_equal(count_scratch_files(state), 3);
}

static void a_replaced_model_is_packed_again(void **state) {
    subject of = make_subject(state, "Q4_0");
    assert_true(loads_well(&of));
    off_t size = status_of(of.packed).st_size;
    of = make_subject(state, "IQ4_NL");
    assert_true(repacks(&of));
    assert_int_equal(status_of(of.packed).st_size, size); // So the size did not tell.
    assert_int_equal(count_scratch_files(state), 2);
}

static off_t place_of_a_weight(pt_path model) {
    pt_error error;
    pt_gguf *file = pt_gguf_open(model.text, &error);
    assert_succeeded(file, &error);
    const pt_tensor *matrix = pt_gguf_find_tensor(file, "blk.0.ffn_down.weight");
    off_t at = matrix->data + matrix->size - 1 - pt_gguf_mapping(file)->data;
    pt_gguf_close(file);
    return at;
}

static void a_model_rewritten_with_its_old_date_is_packed_again(void **state) {
    subject of = make_subject(state, "Q4_0");
    assert_true(loads_well(&of));
    struct stat before = status_of(of.model);
    flip_byte(of.model, place_of_a_weight(of.model));
    do // File times advance in ticks.
        set_last_use(of.model, before.st_mtim);
    while (status_of(of.model).st_ctim.tv_nsec == before.st_ctim.tv_nsec &&
           status_of(of.model).st_ctim.tv_sec == before.st_ctim.tv_sec);
    assert_false(scores_as_expected(open_engine(of.model.text, usual_config(), NULL), &of));
    score_without_cache(&of);
    assert_true(repacks(&of));
}

static void a_damaged_packed_file_is_packed_again(void **state) {
    subject of = make_subject(state, "Q4_0");
    assert_true(loads_well(&of));
    off_t size = status_of(of.packed).st_size;
    const off_t sizes[] = {0, 7, 64, size - 1, size + 1};
    for (size_t i = 0; i < PT_COUNT(sizes); i++) {
        assert_int_equal(truncate(of.packed.text, sizes[i]), 0);
        assert_true(repacks(&of));
    }
    // The key, the checksum, the first weight, some more, and the last panel scale.
    const off_t places[] = {0, 7, 8, 15, 64, size / 3, size / 3 * 2, size - 1};
    for (size_t i = 0; i < PT_COUNT(places); i++) {
        flip_byte(of.packed, places[i]);
        assert_true(repacks(&of));
    }
    assert_false(repacks(&of));
}

static void damage_is_found_in_every_piece_of_a_large_file(void **state) {
    pt_stand_in_shape shape = tiny_shape(&pt_plan_llama);
    shape.model.feed_forward = 1600;
    pt_path model = write_tiny(state, "model", shape, "F32");
    pt_path packed;
    pt_error error;
    assert_succeeded(pt_weight_cache_path(*state, model.text, &packed, &error), &error);
    pt_engine_close(open_engine(model.text, usual_config(), *state));
    off_t size = status_of(packed).st_size;
    assert_true(size > 2 << 20);
    for (off_t at = size - 1; at > 0; at -= 1 << 20) {
        pt_mapping damaged;
        flip_byte(packed, at);
        assert_succeeded(pt_map_file(&damaged, packed.text, &error), &error);
        pt_engine_close(open_engine(model.text, usual_config(), *state));
        assert_int_not_equal(status_of(packed).st_ino, damaged.status.st_ino);
        pt_unmap_file(&damaged);
    }
}

static pt_path make_file(void **state, const char *name, off_t size, struct timespec last_use) {
    pt_path path = scratch_path(state, name);
    int file = open(path.text, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(ftruncate(file, size), 0);
    close(file);
    set_last_use(path, last_use);
    return path;
}

static bool make_room(const char *path, uint64_t size, uint64_t total, uint64_t reserve) {
    pt_cache_folder folder = pt_weight_cache(path);
    folder.total = total;
    folder.reserve = reserve;
    return pt_cache_folder_make_room(folder, size);
}

static void the_files_used_longest_ago_make_room(void **state) {
    pt_path foreign = make_file(state, "notes.txt", 5000, (struct timespec){1, 0});
    const pt_path by_age[] = {make_file(state, "b.packed", 100, (struct timespec){20, 0}),
                              make_file(state, "c.packed", 100, (struct timespec){30, 0}),
                              make_file(state, "d.packed", 100, (struct timespec){40, 0}),
                              make_file(state, "a.packed", 100, (struct timespec){10, 0})};
    pt_cache_folder_note_use(pt_weight_cache(scratch_path(state, ".").text), by_age[3].text);
    // The last is more than the whole limit, and is let in alone.
    const size_t sizes_and_evicted[][2] = {{100, 0}, {101, 1}, {400, 3}, {501, 4}};
    for (size_t i = 0; i < PT_COUNT(sizes_and_evicted); i++) {
        assert_true(make_room(*state, sizes_and_evicted[i][0], 500, 0));
        for (size_t age = 0; age < PT_COUNT(by_age); age++)
            assert_int_equal(exists(by_age[age]), age >= sizes_and_evicted[i][1]);
    }
    assert_true(exists(foreign));
}

static void nothing_is_evicted_when_the_disk_is_short_anyway(void **state) {
    pt_path kept = make_file(state, "a.packed", 100, (struct timespec){10, 0});
    assert_false(make_room(*state, 100, 100, 1ULL << 60));
    assert_false(make_room(*state, 1ULL << 60, 100, 0));
    assert_true(exists(kept));
}

static void a_file_that_cannot_grow_leaves_the_weights_in_memory(void **state) {
    subject of = make_subject(state, "Q4_0");
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max}), 0);
    bool well = loads_well(&of);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(well);
    assert_int_equal(count_scratch_files(state), 1);
}

// Root would write to a read-only folder.
static void obey_permissions(bool obey) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    assert_int_equal(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective = sets[0].permitted & ~(obey ? 1U << CAP_DAC_OVERRIDE : 0);
    assert_int_equal(syscall(SYS_capset, &header, sets), 0);
}

static void load_from_read_only_folder(const subject *of) {
    assert_int_equal(chmod(of->folder, 0500), 0);
    obey_permissions(true);
    bool well = loads_well(of);
    obey_permissions(false);
    assert_int_equal(chmod(of->folder, 0700), 0);
    assert_true(well);
}

static void an_unusable_folder_leaves_the_weights_in_memory(void **state) {
    subject of = make_subject(state, "Q4_0");
    load_from_read_only_folder(&of);
    assert_int_equal(count_scratch_files(state), 1);

    assert_true(loads_well(&of));
    of = make_subject(state, "IQ4_NL"); // Its stale file cannot be removed, and must not be used.
    load_from_read_only_folder(&of);

    of.folder = of.model.text;
    assert_true(loads_well(&of));
    assert_int_equal(count_scratch_files(state), 2);
}

static void assert_exits_well(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void only_abandoned_drafts_are_removed(void **state) {
    subject of = make_subject(state, "Q4_0");
    for (int start = 0; start < 2; start++) { // One that packs, and one that does not.
        pt_path abandoned = make_file(state, "a.packed.1.part", 100, (struct timespec){10, 0});
        pt_path foreign = make_file(state, "a.gguf.1.part", 100, (struct timespec){10, 0});
        pt_path other = make_file(state, "b.packed", 100, (struct timespec){10, 0});
        pt_new_file in_use;
        pt_new_file twin;
        pt_error error;
        assert_succeeded(pt_new_file_open(&in_use, other.text, &error), &error);
        assert_failed_with(pt_new_file_open(&twin, other.text, &error), &error, "cannot create");
        assert_true(loads_well(&of));
        assert_false(exists(abandoned));
        assert_true(exists(in_use.draft) && exists(foreign));
        pt_new_file_discard(&in_use);
    }
}

static pt_engine *open_hurriedly(const subject *of, pt_progress progress, pt_error *error) {
    pt_config config = usual_config();
    clock_hurries = true;
    pt_engine *engine =
        pt_native_engine_open(of->model.text, &config, of->folder, &progress, error);
    clock_hurries = false;
    return engine;
}

static void cancelling_leaves_no_draft_and_loses_no_packed_file(void **state) {
    subject of = make_subject(state, "Q4_0");
    pt_error error;
    pt_engine *engine;
    size_t reports = 0;
    for (size_t left = 0; !(engine = open_hurriedly(&of, cancelling_after(&left), &error));
         left = ++reports) {
        assert_true(error.cancelled);
        assert_int_equal(count_scratch_files(state), 1);
    }
    assert_true(reports > 10);
    assert_true(scores_as_expected(engine, &of));

    reports = 0;
    assert_null(open_hurriedly(&of, cancelling_after(&reports), &error));
    assert_true(error.cancelled);
    assert_false(repacks(&of));
}

typedef struct overtaking {
    const subject *of;
    size_t reports;
} overtaking;

// While this process is in the middle of its draft, another packs the same model from end to end.
static bool let_another_pack(void *context, const char *task, double fraction) {
    (void)task, (void)fraction;
    overtaking *race = context;
    if (++race->reports != 5)
        return true;
    assert_false(exists(race->of->packed));
    pid_t child = fork();
    if (child == 0) {
        pt_error error;
        _exit(!scores_as_expected(
            open_hurriedly(race->of, (pt_progress){let_another_pack, race}, &error), race->of));
    }
    assert_exits_well(child);
    assert_true(exists(race->of->packed));
    return true;
}

static void two_processes_can_pack_at_once(void **state) {
    subject of = make_subject(state, "Q4_0");
    overtaking race = {&of, 0};
    pt_error error;
    pt_engine *engine = open_hurriedly(&of, (pt_progress){let_another_pack, &race}, &error);
    assert_true(race.reports > 5);
    assert_true(scores_as_expected(engine, &of));
    assert_false(repacks(&of));
    assert_int_equal(count_scratch_files(state), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_packed_file_is_reused_and_marked_as_used),
        SCRATCH_TEST(a_replaced_model_is_packed_again),
        SCRATCH_TEST(a_model_rewritten_with_its_old_date_is_packed_again),
        SCRATCH_TEST(a_damaged_packed_file_is_packed_again),
        SCRATCH_TEST(damage_is_found_in_every_piece_of_a_large_file),
        SCRATCH_TEST(the_files_used_longest_ago_make_room),
        SCRATCH_TEST(nothing_is_evicted_when_the_disk_is_short_anyway),
        SCRATCH_TEST(a_file_that_cannot_grow_leaves_the_weights_in_memory),
        SCRATCH_TEST(an_unusable_folder_leaves_the_weights_in_memory),
        SCRATCH_TEST(only_abandoned_drafts_are_removed),
        SCRATCH_TEST(cancelling_leaves_no_draft_and_loses_no_packed_file),
        SCRATCH_TEST(two_processes_can_pack_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
