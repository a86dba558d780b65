#include "load/log/log.h"

#include <stdlib.h>

void trc_log_free(void *log) {
    const trc_log *self = log;
    for (size_t i = 0; i < self->files.count; i++)
        free(self->files.items[i].damage.items);
    free(self->files.items);
    free(log);
}

/* A sum, since files are in the order in which they were met. */
uint32_t trc_log_fingerprint(const trc_trial *trial) {
    uint32_t sum = 0;
    for (size_t i = 0; i < trc_log_of(trial)->files.count; i++) {
        const trc_log_file *file = &trc_log_of(trial)->files.items[i];
        const uint64_t marks[] = {file->read_to, file->first_crc, file->last_crc};
        sum += trc_crc32c_extend(&trial->crc, 0, (const uint8_t *)marks, sizeof marks);
    }
    return sum;
}

void trc_log_add_info(const trc_trial *trial, trc_json *info) {
    uint64_t size = 0;
    for (size_t i = 0; i < trc_log_of(trial)->files.count; i++)
        size += trc_log_of(trial)->files.items[i].read_to;
    trc_json_add_integer(info, info->root, "logBytes", (int64_t)size);
}
