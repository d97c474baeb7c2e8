#include "server/console/page.h"

#include "server/http.h"
#include "server/web_files.h"

static void answer(void *context, pt_exchange *exchange) {
    const pt_web_file *file = context;
    pt_exchange_answer_page(exchange, file->type, pt_web_file_bytes(file));
}

static void add_route(pt_buffer *routes, const char *path, const pt_web_file *file) {
    pt_route route = {"GET", path, answer, .needs_no_key = true, .context = (void *)file};
    pt_buffer_add(routes, (pt_span){(const char *)&route, sizeof route});
}

void pt_page_add_routes(pt_buffer *routes) {
    for (const pt_web_file *file = pt_web_files; file < pt_web_files + pt_web_file_count; file++) {
        add_route(routes, file->path, file);
        if (strcmp(file->path, "index.html") == 0)
            add_route(routes, "/", file);
    }
}
