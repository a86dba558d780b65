/* A segment of the digest, or a journal's steps, as the reader holds it. */
#ifndef TRC_LOADED_SEGMENT_H
#define TRC_LOADED_SEGMENT_H

#include "digest/manifest.h"

typedef struct {
    trc_segment content;
    trc_segment_name name;
    trc_path path;
    uint32_t worker; /* in the catalog */
    bool is_sealed;
    bool is_readable; /* false if its head could not be read */
    bool is_backed;   /* its steps' index files have been read too, to stand in for what is damaged */
    char *failure;    /* the cause of the latest failure to read it, or NULL */
    bool is_refused;  /* that was the host's refusal, which says nothing of the file */
} trc_loaded_segment;

#endif
