#include "format/holder.h"

#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

trc_path trc_path_of_lease(const char *worker) {
    const trc_path marker = trc_path_of_closed_marker(worker);
    const char *name = marker.text + strlen(TRC_CLOSED_FOLDER);
    trc_path path;
    snprintf(path.text, sizeof path.text, TRC_LEASES_FOLDER "%.*s.lock", (int)(strrchr(name, '.') - name),
             name);
    return path;
}

trc_status trc_holder_encode(const trc_holder *holder, trc_bytes *line) {
    trc_json json = trc_json_begin();
    trc_json_add_text(&json, json.root, "host", holder->host);
    trc_json_add_text(&json, json.root, "machine", holder->machine);
    trc_json_add_text(&json, json.root, "folder", holder->folder);
    trc_json_add_integer(&json, json.root, "process", holder->process);
    trc_json_add_integer(&json, json.root, "started", holder->started);
    trc_json_add_integer(&json, json.root, "serial", holder->serial);
    trc_json_add_bool(&json, json.root, "keepsDigest", holder->keeps_digest);
    char *text = NULL;
    TRC_TRY(trc_json_finish(&json, &text));
    const trc_status status = trc_bytes_append(line, text, strlen(text));
    cJSON_free(text);
    return status == TRC_OK ? trc_bytes_append(line, "\n", 1) : status;
}

trc_span trc_holder_line(trc_span file) {
    const uint8_t *end = file.size > 0 ? memchr(file.bytes, '\n', file.size) : NULL;
    return (trc_span){file.bytes, end != NULL ? (size_t)(end - file.bytes) + 1 : 0};
}

static bool read_text(const cJSON *root, const char *key, char *text, size_t size) {
    const char *found = trc_json_member_text(root, key);
    return found != NULL && snprintf(text, size, "%s", found) >= 0;
}

trc_status trc_holder_decode(trc_span file, trc_holder *holder) {
    *holder = (trc_holder){.host = "an unknown host"};
    const trc_span line = trc_holder_line(file);
    if (line.size == 0)
        return TRC_DAMAGED;
    cJSON *root = NULL;
    size_t fault = 0;
    const trc_status status = trc_json_parse_value(line, &root, &fault);
    if (status != TRC_OK)
        return status == TRC_NO_MEMORY ? status : TRC_DAMAGED;
    const bool is_whole = read_text(root, "host", holder->host, sizeof holder->host) &&
                          read_text(root, "machine", holder->machine, sizeof holder->machine) &&
                          read_text(root, "folder", holder->folder, sizeof holder->folder) &&
                          trc_json_read_integer(trc_json_member(root, "process"), &holder->process) &&
                          trc_json_read_integer(trc_json_member(root, "started"), &holder->started);
    holder->keeps_digest = trc_json_member_is_true(root, "keepsDigest");
    cJSON_Delete(root);
    return is_whole ? TRC_OK : TRC_DAMAGED;
}

/* What /proc/PID/stat says. */
typedef struct {
    int64_t number, flags, threads, started;
    bool is_zombie;
} process;

static trc_status read_process(trc_onlooker *onlooker, const char *path, process *found) {
    enum { STATE = 3, FLAGS = 9, THREADS = 20, STARTED = 22 };
    char text[1024];
    TRC_TRY(onlooker->read(onlooker, path, text, sizeof text));
    *found = (process){0};
    trc_text_read_integer(text, strlen(text), &found->number);
    const char *at = strrchr(text, ')'); /* the end of its name, which may hold anything */
    for (int field = STATE; at != NULL && (at = strchr(at, ' ')) != NULL; field++) {
        int64_t value = 0;
        at++;
        trc_text_read_integer(at, strlen(at), &value);
        if (field == STATE)
            found->is_zombie = *at == 'Z' || *at == 'X';
        if (field == FLAGS)
            found->flags = value;
        if (field == THREADS)
            found->threads = value;
        if (field == STARTED) {
            found->started = value;
            return TRC_OK;
        }
    }
    return TRC_DAMAGED;
}

/* The user counts, since /proc may hide other users' processes; and the host's name, since machines that are
 * restored from one snapshot have the same boot. */
void trc_onlooker_identify(trc_onlooker *onlooker, const char *host, int64_t user, int64_t process_space) {
    trc_holder *self = &onlooker->self;
    snprintf(self->host, sizeof self->host, "%s", host);
    char boot[40];
    process own;
    if (process_space == 0 || read_process(onlooker, "/proc/self/stat", &own) != TRC_OK ||
        onlooker->read(onlooker, "/proc/sys/kernel/random/boot_id", boot, sizeof boot) != TRC_OK)
        return;
    self->process = own.number;
    self->started = own.started;
    snprintf(self->machine, sizeof self->machine, "%.255s %.36s %" PRId64 " %" PRId64, host, boot,
             process_space, user);
}

static bool is_on_this_machine(const trc_onlooker *onlooker, const trc_holder *holder) {
    return holder->machine[0] != '\0' && strcmp(holder->machine, onlooker->self.machine) == 0;
}

bool trc_onlooker_is(const trc_onlooker *onlooker, const trc_holder *holder) {
    return is_on_this_machine(onlooker, holder) && holder->process == onlooker->self.process &&
           holder->started == onlooker->self.started;
}

trc_holder_state trc_onlooker_judge(trc_onlooker *onlooker, const trc_holder *holder) {
    enum { IS_EXITING = 4 };
    if (!is_on_this_machine(onlooker, holder))
        return TRC_HOLDER_UNKNOWN;
    char path[48];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/stat", holder->process);
    process found;
    const trc_status status = read_process(onlooker, path, &found);
    if (status != TRC_OK)
        return status == TRC_NOT_FOUND ? TRC_HOLDER_GONE : TRC_HOLDER_UNKNOWN;
    if (found.started != holder->started || (found.is_zombie && found.threads <= 1))
        return TRC_HOLDER_GONE;
    const bool is_leaving = found.is_zombie || (found.flags & IS_EXITING) != 0;
    return !is_leaving && onlooker->is_this_folder(onlooker, holder->folder) ? TRC_HOLDER_ALIVE
                                                                             : TRC_HOLDER_UNKNOWN;
}
