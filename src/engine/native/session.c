#include "engine/native/session.h"

#include <stdlib.h>

#include "engine/common.h"

static bool settle(pt_config *config, const pt_model *model, pt_error *error) {
    if (!pt_tier_runs_on(config->tier, pt_features_here()))
        return PT_FAIL(error, "this processor cannot run the %s kernels",
                       pt_tier_name(config->tier));
    return pt_config_settle(config, model->plan.context, error);
}

static bool start(pt_session *session, const pt_model *model, pt_error *error) {
    const pt_config *config = &session->config;
    session->text.items = pt_allocate(config->context, sizeof(pt_token), error);
    if (!session->text.items || !pt_pass_create(&session->pass, model, config, error))
        return false;
    session->prefill_pool = pt_pool_create(&config->prefill, error);
    if (!session->prefill_pool)
        return false;
    bool same = config->prefill.threads == config->decode.threads &&
                pt_cpu_set_equal(&config->prefill.cpus, &config->decode.cpus);
    session->decode_pool = same ? session->prefill_pool : pt_pool_create(&config->decode, error);
    return session->decode_pool != NULL;
}

pt_session *pt_session_create(const pt_model *model, const pt_config *config, pt_error *error) {
    pt_session *session = pt_allocate(1, sizeof *session, error);
    if (!session)
        return NULL;
    session->config = *config;
    if (settle(&session->config, model, error) && start(session, model, error))
        return session;
    pt_session_free(session);
    return NULL;
}

void pt_session_free(pt_session *session) {
    if (!session)
        return;
    if (session->decode_pool != session->prefill_pool)
        pt_pool_free(session->decode_pool);
    pt_pool_free(session->prefill_pool);
    pt_pass_free(&session->pass);
    free(session->text.items);
    free(session);
}

pt_footprint pt_session_footprint(const pt_model *model, const pt_config *config) {
    pt_config sized = *config;
    sized.context = pt_config_context(config, model->plan.context);
    sized.batch = pt_min(config->batch, sized.context);
    return (pt_footprint){.cache = pt_state_bytes(model, &sized),
                          .rest =
                              pt_workspace_bytes(model, &sized) + sized.context * sizeof(pt_token)};
}

void pt_session_release(pt_session *session) {
    session->text.count = 0;
    pt_state_release(&session->pass.state);
    pt_pages_release(&session->pass.work.pages);
}

size_t pt_session_keep_shared(pt_session *session, pt_tokens tokens) {
    return session->text.count =
               pt_state_rewind(&session->pass.state, pt_tokens_shared(session->text, tokens));
}

static bool read_batch(pt_session *session, const pt_reading *reading, pt_tokens batch,
                       size_t wanted, const pt_progress_part *progress, pt_error *error) {
    pt_pass *pass = &session->pass;
    pt_pool *pool = batch.count > PT_SHORT_BATCH ? session->prefill_pool : session->decode_pool;
    size_t position = session->text.count;
    bool undoable = progress->whole && position && batch.count > PT_SHORT_BATCH;
    pt_state_begin_pass(&pass->state, position + batch.count, undoable);
    pt_pass_plan_batch(pass, batch, position, wanted, reading->drafted);
    pt_progress_part afterwards = *progress;
    afterwards.from = afterwards.to;
    pt_range rows = {batch.count - wanted, 0};
    do {
        rows.count = pt_min(PT_LOGIT_ROWS, batch.count - rows.first);
        if (rows.count)
            pt_pass_plan_logits(pass, rows);
        if (!pt_pass_run(pass, pool, progress, error)) {
            if (undoable)
                pt_state_undo_pass(&pass->state, position);
            return false;
        }
        for (size_t row = 0; row < rows.count && reading->on_logits; row++)
            reading->on_logits(reading->context, position + rows.first + row,
                               pt_row(pass->work.logits, row));
        rows.first += rows.count;
        progress = &afterwards;
    } while (rows.first < batch.count);
    pt_model_release_embeddings(pass->model);
    memcpy(session->text.items + position, batch.items, batch.count * sizeof *batch.items);
    session->text.count += batch.count - reading->drafted;
    pt_state_end_pass(&pass->state, position, session->text.count);
    return true;
}

// Leaves no short batch for last, since its arithmetic differs from the others'.
static size_t next_batch(const pt_session *session, size_t left) {
    size_t most = session->config.batch;
    bool leaves_short = left > most && left - most < PT_LONG_BATCH;
    return leaves_short && most / 2 >= PT_LONG_BATCH ? left - PT_LONG_BATCH : pt_min(most, left);
}

bool pt_session_read(pt_session *session, const pt_reading *reading, const pt_progress *progress,
                     pt_error *error) {
    size_t total = reading->tokens.count;
    for (size_t done = 0; done < total;) {
        pt_tokens batch = {reading->tokens.items + done, next_batch(session, total - done)};
        pt_progress_part part = {progress, reading->task, (double)done / (double)total,
                                 (double)(done + batch.count) / (double)total};
        done += batch.count;
        size_t after = total - done;
        size_t wanted = pt_min(batch.count, pt_max(reading->wanted, after) - after);
        if (!pt_progress_part_report(&part, 0, error) ||
            !read_batch(session, reading, batch, wanted, &part, error)) {
            pt_session_keep_shared(session, session->text);
            return false;
        }
    }
    return true;
}

void pt_session_confirm(pt_session *session, size_t count) {
    pt_pass *pass = &session->pass;
    size_t first = session->text.count;
    pass->state.position = session->text.count += count;
    if (count == 0 || pass->state.recurrent_bytes == 0)
        return;
    pt_pass_plan_confirmation(pass, first, first + count);
    // With no progress to cancel it, it cannot fail.
    pt_pass_run(pass, session->decode_pool, &(pt_progress_part){0}, NULL);
}
