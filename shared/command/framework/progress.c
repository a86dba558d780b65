#include "command/framework/progress.h"

#include "base/text.h"
#include "command/framework/output.h"

#include <inttypes.h>
#include <math.h>

enum { BAR_WIDTH = 24 };
static const double INTERVAL_SECONDS = 0.1;

trc_progress trc_progress_begin(trc_command *command, const char *title, const char *unit) {
    const double now = command->terminal_width > 0 ? trc_host_now(command->host) : 0;
    return (trc_progress){command, title, unit, .started_at = now};
}

static void draw(trc_command *command, const char *line) {
    trc_error unused;
    (void)TRC_ACT(command->host, NULL, &unused, "write", {"descriptor", TRC_NUMBER(TRC_STDERR)},
                  {.payload = trc_span_of_text(line)});
}

void trc_progress_update(trc_progress *progress, uint64_t done, uint64_t total) {
    trc_command *command = progress->command;
    if (command->terminal_width == 0 || total == 0 || done > total)
        return;
    const double now = trc_host_now(command->host);
    if (now - progress->drawn_at < INTERVAL_SECONDS)
        return;
    progress->drawn_at = now;
    TRC_SCOPED(trc_prose) line = {0};
    trc_prose_add(&line, "\r%s [", progress->title);
    for (uint64_t at = 0; at < BAR_WIDTH; at++)
        trc_prose_append(&line, at < BAR_WIDTH * done / total ? "#" : "-", 1);
    const double seconds = now - progress->started_at;
    if (progress->unit == NULL)
        trc_prose_add(&line, "] %" PRIu64 " reads", done);
    else
        trc_prose_add(&line, "] %" PRIu64 "/%" PRIu64 " %s", done, total, progress->unit);
    if (progress->unit != NULL && seconds > 1 && done > 0)
        trc_prose_add(&line, ", %.0f s left", ceil(seconds / (double)done * (double)(total - done)));
    if (line.bytes.count > command->terminal_width)
        line.bytes.count = command->terminal_width;
    trc_prose_add(&line, "\x1b[K");
    draw(command, trc_prose_text(&line));
}

void trc_progress_release(trc_progress *progress) {
    if (progress->drawn_at > 0)
        draw(progress->command, TRC_CLEAR_LINE);
    progress->drawn_at = 0;
}
