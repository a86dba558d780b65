/* A folder in memory, made from one input of the fuzzer's, which seeds.js calls a bundle.
 *
 * A bundle is pieces, each after a mark and a letter, so that bytes can be put in or taken out anywhere.
 * Lengths and checksums are made here, after the mutation, or the fuzzer would never get past them.
 *
 *     F  a path and a newline, which start a file; then bytes of it, as they are
 *     R  the payload of a record with its true checksum
 *     U  the same, with smdebug's constant footer
 *     Z  in a segment, a u32 and a message to deflate: what a read at that offset gets, whatever its size */
#ifndef FUZZ_FOLDER_H
#define FUZZ_FOLDER_H

#include "digest/store.h"
#include "fetch/query.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(truth)                                                                                       \
    ((truth) ? (void)0 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #truth), abort()))

#define WHOLE_FILE UINT64_MAX

typedef struct {
    char *path;
    uint64_t place; /* WHOLE_FILE, or the offset of a Z piece */
    trc_bytes bytes;
} fuzz_file;

typedef struct {
    trc_store store;
    TRC_ARRAY(fuzz_file) files;
} fuzz_folder;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

const trc_crc32c *fuzz_crc(void);

/* Each appends what the piece with that letter becomes. */
void fuzz_append_record(trc_span payload, bool is_checked, trc_bytes *out);
void fuzz_append_deflated(trc_span message, trc_bytes *out);

fuzz_folder fuzz_folder_of(trc_span bundle);

/* The reply's bytes are an allocation of their exact size, which the caller frees. */
trc_reply fuzz_folder_serve(const fuzz_folder *folder, trc_request *request);

void fuzz_folder_release(fuzz_folder *folder);

#endif
