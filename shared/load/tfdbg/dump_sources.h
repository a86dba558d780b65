/* A dump's source files and stack frames, which tell the line of the user's code that made an op. */
#ifndef TRC_DUMP_SOURCES_H
#define TRC_DUMP_SOURCES_H

#include "base/names.h"
#include "base/prose.h"

typedef struct {
    char *path;
    unsigned interest; /* the user's code has the most, and TensorFlow's own none */
    trc_bytes message; /* with its lines, if it has any interest */
} trc_source_file;

typedef struct {
    uint32_t file;
    uint64_t line;
} trc_stack_frame;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_source_file) files;
    trc_names frame_ids;
    TRC_ARRAY(trc_stack_frame) frames;
    trc_bytes room;
} trc_dump_sources;

/* These take a SourceFile and a StackFrameWithId. A frame counts files from `first_file`, since each process
 * of a job numbers its own. */
trc_status trc_dump_sources_add_file(trc_dump_sources *sources, trc_span message);
trc_status trc_dump_sources_add_frame(trc_dump_sources *sources, trc_span message, size_t first_file);

/* Appends "file:line: code" for the most telling frame of a CodeLocation; or nothing, if none is known. */
trc_status trc_dump_sources_describe(trc_dump_sources *sources, trc_span location, trc_prose *text);

void trc_dump_sources_release(trc_dump_sources *sources);

#endif
