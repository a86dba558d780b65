/* Encoders that turn rows into the bytes of a file, holding few rows at a time. */
#ifndef TRC_TABLE_ENCODER_H
#define TRC_TABLE_ENCODER_H

#include "base/prose.h"

typedef enum { TRC_CELL_TEXT, TRC_CELL_INTEGER, TRC_CELL_DOUBLE } trc_cell_type;

typedef struct {
    const char *name;
    trc_cell_type type;
} trc_table_column;

/* A text is never null. */
typedef struct {
    const char *text;
    double number;
    bool is_null;
} trc_cell;

typedef struct {
    const trc_table_column *columns;
    size_t column_count;
    trc_prose out; /* the file's next bytes, which the caller takes away when it likes, and frees */
    void *state;   /* the encoder's own */
} trc_export_table;

/* Each sets out.failed when out of memory. If `begin` does, only `release` may follow. All but `add_row` are
 * optional. */
typedef struct {
    void (*begin)(trc_export_table *table);
    void (*add_row)(trc_export_table *table, const trc_cell *cells);
    void (*end)(trc_export_table *table);
    void (*release)(trc_export_table *table);
} trc_table_encoder;

extern const trc_table_encoder trc_csv_encoder, trc_json_lines_encoder, trc_parquet_encoder;

#endif
