#include "writer/step_file.h"

#include "system/crc32c_hardware.h"
#include "system/wall_time.h"
#include "writer/event_writer.h"

#include <stdio.h>
#include <stdlib.h>

enum { QUEUE_SIZE = 16 << 20 };

struct trc_step_file {
    trc_worker_name worker;
    int64_t step;
    trc_crc32c crc;
    trc_folder folder;
    trc_event_writer events;
    trc_names names;
};

trc_status trc_step_file_open(const char *directory, const char *worker, int64_t step, bool checksums,
                              trc_step_file **file, trc_error *error) {
    trc_step_file *opened = *file = calloc(1, sizeof *opened);
    if (opened == NULL)
        return TRC_NO_MEMORY;
    opened->folder.descriptor = -1;
    TRC_TRY(trc_worker_check(worker, error));
    snprintf(opened->worker.text, sizeof opened->worker.text, "%s", worker);
    opened->step = step;
    trc_crc32c_init(&opened->crc);
    trc_crc32c_use_hardware(&opened->crc);
    TRC_TRY(trc_folder_open(&opened->folder, directory, false, error));
    const trc_path paths[] = {trc_path_of_events(step, worker), trc_path_of_index(step, worker)};
    for (size_t i = 0; i < TRC_COUNT_OF(paths); i++) {
        bool exists = false;
        TRC_TRY(trc_folder_has(&opened->folder, paths[i].text, &exists, error));
        if (exists)
            return TRC_FAIL(
                error, TRC_EXISTS,
                "%s/%s exists, and will not be overwritten. Choose another folder, step or worker.",
                directory, paths[i].text);
    }
    opened->events = (trc_event_writer){.crc = &opened->crc,
                                        .worker = opened->worker.text,
                                        .takes_checksums = checksums,
                                        .writes_checksums = checksums};
    return trc_write_queue_new(&opened->folder, NULL, QUEUE_SIZE, &opened->events.queue, error);
}

static trc_status admit(trc_step_file *file, trc_event *event, trc_error *error) {
    TRC_TRY(trc_event_writer_check_name(&file->names, event->name, error));
    event->step.global = file->step;
    if (file->names.texts.count == 0)
        trc_event_writer_begin_step(&file->events, event->step);
    uint32_t id = 0;
    TRC_TRY(trc_names_add(&file->names, event->name, &id));
    event->name = file->names.texts.items[id];
    return TRC_OK;
}

trc_status trc_step_file_write(trc_step_file *file, trc_event *event, const void *content, bool is_indexed,
                               trc_error *error) {
    TRC_TRY(admit(file, event, error));
    if (event->wall_time == 0)
        event->wall_time = trc_wall_time();
    TRC_TRY(trc_event_writer_begin_record(&file->events, event, error));
    TRC_TRY(trc_event_writer_add(&file->events, (trc_span){content, (size_t)trc_event_content_size(event)},
                                 error));
    trc_row place;
    TRC_TRY(trc_event_writer_end_record(&file->events, &place, error));
    file->events.index.records.count -= !is_indexed;
    return TRC_OK;
}

trc_status trc_step_file_write_shape(trc_step_file *file, trc_event *event, trc_error *error) {
    TRC_TRY(admit(file, event, error));
    return trc_event_writer_add_shape(&file->events, event->name, &event->shape);
}

trc_status trc_step_file_finish(trc_step_file *file, trc_error *error) {
    TRC_TRY(trc_event_writer_publish_events(&file->events, error));
    TRC_TRY(trc_event_writer_publish_index(&file->events, error));
    return trc_write_queue_drain(file->events.queue, error);
}

void trc_step_file_free(trc_step_file *file) {
    if (file == NULL)
        return;
    trc_write_queue_free(file->events.queue);
    trc_event_writer_release(&file->events);
    trc_names_release(&file->names);
    trc_folder_close(&file->folder);
    free(file);
}
