/* As much of Parquet as a flat table needs. In a row group each column is one gzipped page, and a column of
 * text also has a dictionary. The numbers of fields and constants are those of parquet.thrift. */
#include "command/export/table.h"

#include "base/endian.h"
#include "base/names.h"
#include "format/deflate.h"

#include <stdlib.h>

enum { DICTIONARY_INDEX_BITS = 16, ROWS_PER_GROUP = 1 << DICTIONARY_INDEX_BITS };

enum { THRIFT_I32 = 5, THRIFT_I64 = 6, THRIFT_BINARY = 8, THRIFT_LIST = 9, THRIFT_STRUCT = 12 };
enum { TYPE_INT64 = 2, TYPE_DOUBLE = 5, TYPE_BYTE_ARRAY = 6 };
enum { ENCODING_PLAIN = 0, ENCODING_RLE = 3, ENCODING_RLE_DICTIONARY = 8 };
enum { DATA_PAGE = 0, DICTIONARY_PAGE = 2 };
enum { REPETITION_OPTIONAL = 1, CONVERTED_UTF8 = 0, CODEC_GZIP = 2 };

static const char magic[4] = {'P', 'A', 'R', '1'};
static const uint64_t physical_types[] = {
    [TRC_CELL_TEXT] = TYPE_BYTE_ARRAY, [TRC_CELL_INTEGER] = TYPE_INT64, [TRC_CELL_DOUBLE] = TYPE_DOUBLE};

static void put_bytes(trc_prose *out, const void *bytes, size_t size) {
    trc_prose_append(out, bytes, size);
}

static void put_fixed(trc_prose *out, uint64_t number, size_t size) {
    put_bytes(out, &number, size);
}

static void put_varint(trc_prose *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        put_fixed(out, number | 0x80, 1);
    put_fixed(out, number, 1);
}

static void put_all(trc_prose *out, const trc_prose *part) {
    put_bytes(out, part->bytes.items, part->bytes.count);
    out->failed |= part->failed;
}

/* Thrift's compact protocol. No integer here is negative. */

static void put_integer(trc_prose *out, uint64_t number) {
    put_varint(out, 2 * number);
}

static void put_text(trc_prose *out, const char *text) {
    put_varint(out, strlen(text));
    put_bytes(out, text, strlen(text));
}

/* In the long form, which does not depend on the field before. */
static void begin_field(trc_prose *out, unsigned id, unsigned type) {
    put_fixed(out, type, 1);
    put_integer(out, id);
}

static void put_i32(trc_prose *out, unsigned id, uint64_t number) {
    begin_field(out, id, THRIFT_I32);
    put_integer(out, number);
}

static void put_i64(trc_prose *out, unsigned id, uint64_t number) {
    begin_field(out, id, THRIFT_I64);
    put_integer(out, number);
}

static void put_string(trc_prose *out, unsigned id, const char *text) {
    begin_field(out, id, THRIFT_BINARY);
    put_text(out, text);
}

static void begin_list(trc_prose *out, unsigned id, unsigned item_type, size_t count) {
    begin_field(out, id, THRIFT_LIST);
    put_fixed(out, (count < 15 ? count : 15) << 4 | item_type, 1);
    if (count >= 15)
        put_varint(out, count);
}

static void end_struct(trc_prose *out) {
    put_fixed(out, 0, 1);
}

/* Run-length encoding */

typedef struct {
    trc_prose closed;
    uint32_t value, length; /* of the run that is still open */
} runs;

static void close_run(runs *self, size_t value_size) {
    put_varint(&self->closed, 2 * (uint64_t)self->length);
    put_fixed(&self->closed, self->value, value_size);
    self->length = 0;
}

static void add_to_runs(runs *self, uint32_t value, size_t value_size) {
    if (self->length > 0 && value != self->value)
        close_run(self, value_size);
    self->value = value;
    self->length++;
}

/* One column of the row group that is being filled. */
typedef struct {
    runs is_present, indices;
    trc_prose plain; /* the numbers, or the dictionary's texts */
    trc_names dictionary;
} chunk;

typedef struct {
    uint64_t file_size, row_count, plain_size; /* the last is of all pages so far, with their headers */
    size_t rows_in_group, group_count;
    trc_prose groups;        /* their part of the footer */
    trc_prose page, gzipped; /* room */
    chunk chunks[];
} writer;

static void write_page(trc_export_table *table, unsigned type, const trc_prose *page, size_t value_count,
                       unsigned encoding) {
    writer *self = table->state;
    trc_prose *out = &table->out;
    const size_t start = out->bytes.count;
    out->failed |= page->failed;
    const trc_span plain = trc_span_of(&page->bytes);
    self->gzipped.bytes.count = 0;
    out->failed |= trc_gzip(&plain, 1, Z_BEST_SPEED, &self->gzipped.bytes) != TRC_OK;
    put_i32(out, 1, type);
    put_i32(out, 2, page->bytes.count);
    put_i32(out, 3, self->gzipped.bytes.count);
    begin_field(out, type == DATA_PAGE ? 5 : 7, THRIFT_STRUCT);
    put_i32(out, 1, value_count);
    put_i32(out, 2, encoding);
    if (type == DATA_PAGE) {
        put_i32(out, 3, ENCODING_RLE); /* of definition levels */
        put_i32(out, 4, ENCODING_RLE); /* of repetition levels */
    }
    end_struct(out);
    end_struct(out);
    self->plain_size += out->bytes.count - start + page->bytes.count;
    put_all(out, &self->gzipped);
    self->file_size += out->bytes.count - start;
}

static void write_data_page(trc_export_table *table, chunk *cells, bool is_text) {
    writer *self = table->state;
    self->page.bytes.count = 0;
    close_run(&cells->is_present, 1);
    put_fixed(&self->page, cells->is_present.closed.bytes.count, 4);
    put_all(&self->page, &cells->is_present.closed);
    if (is_text) {
        close_run(&cells->indices, DICTIONARY_INDEX_BITS / 8);
        put_fixed(&self->page, DICTIONARY_INDEX_BITS, 1);
    }
    put_all(&self->page, is_text ? &cells->indices.closed : &cells->plain);
    write_page(table, DATA_PAGE, &self->page, self->rows_in_group,
               is_text ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN);
}

/* Writes its pages, and notes its ColumnChunk for the footer. */
static void write_chunk(trc_export_table *table, trc_table_column column, chunk *cells) {
    writer *self = table->state;
    const bool is_text = column.type == TRC_CELL_TEXT;
    const uint64_t start = self->file_size;
    const uint64_t plain_start = self->plain_size;
    if (is_text)
        write_page(table, DICTIONARY_PAGE, &cells->plain, cells->dictionary.texts.count, ENCODING_PLAIN);
    const uint64_t data_start = self->file_size;
    write_data_page(table, cells, is_text);

    trc_prose *footer = &self->groups;
    put_i64(footer, 2, start);
    begin_field(footer, 3, THRIFT_STRUCT);
    put_i32(footer, 1, physical_types[column.type]);
    begin_list(footer, 2, THRIFT_I32, is_text ? 3 : 2);
    put_integer(footer, ENCODING_PLAIN);
    put_integer(footer, ENCODING_RLE);
    if (is_text)
        put_integer(footer, ENCODING_RLE_DICTIONARY);
    begin_list(footer, 3, THRIFT_BINARY, 1);
    put_text(footer, column.name);
    put_i32(footer, 4, CODEC_GZIP);
    put_i64(footer, 5, self->rows_in_group);
    put_i64(footer, 6, self->plain_size - plain_start);
    put_i64(footer, 7, self->file_size - start);
    put_i64(footer, 9, data_start);
    if (is_text)
        put_i64(footer, 11, start);
    end_struct(footer);
    end_struct(footer);
}

static void clear_chunk(chunk *cells) {
    trc_prose_release(&cells->is_present.closed);
    trc_prose_release(&cells->indices.closed);
    trc_prose_release(&cells->plain);
    trc_names_release(&cells->dictionary);
    *cells = (chunk){0};
}

static void write_group(trc_export_table *table) {
    writer *self = table->state;
    const uint64_t plain_start = self->plain_size;
    begin_list(&self->groups, 1, THRIFT_STRUCT, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        write_chunk(table, table->columns[i], &self->chunks[i]);
        clear_chunk(&self->chunks[i]);
    }
    put_i64(&self->groups, 2, self->plain_size - plain_start);
    put_i64(&self->groups, 3, self->rows_in_group);
    end_struct(&self->groups);
    self->row_count += self->rows_in_group;
    self->rows_in_group = 0;
    self->group_count++;
}

static void begin(trc_export_table *table) {
    writer *self = table->state = calloc(1, sizeof(writer) + table->column_count * sizeof(chunk));
    put_bytes(&table->out, magic, sizeof magic);
    table->out.failed |= self == NULL;
    if (self != NULL)
        self->file_size = sizeof magic;
}

static void add_text(chunk *cells, const char *text) {
    const size_t known = cells->dictionary.texts.count;
    uint32_t index = cells->indices.value;
    if (known == 0 || strcmp(text, cells->dictionary.texts.items[index]) != 0)
        cells->plain.failed |= trc_names_add(&cells->dictionary, text, &index) != TRC_OK;
    if (cells->dictionary.texts.count > known) {
        put_fixed(&cells->plain, strlen(text), 4);
        put_bytes(&cells->plain, text, strlen(text));
    }
    add_to_runs(&cells->indices, index, DICTIONARY_INDEX_BITS / 8);
}

static void add_row(trc_export_table *table, const trc_cell *cells) {
    writer *self = table->state;
    for (size_t i = 0; i < table->column_count; i++) {
        const trc_cell_type type = table->columns[i].type;
        const double number = cells[i].number;
        add_to_runs(&self->chunks[i].is_present, !cells[i].is_null, 1);
        if (type == TRC_CELL_TEXT)
            add_text(&self->chunks[i], cells[i].text);
        else if (!cells[i].is_null)
            put_fixed(&self->chunks[i].plain,
                      type == TRC_CELL_INTEGER ? (uint64_t)(int64_t)number : trc_bits_of_double(number), 8);
    }
    if (++self->rows_in_group == ROWS_PER_GROUP)
        write_group(table);
}

static void put_schema(trc_prose *out, const trc_export_table *table) {
    begin_list(out, 2, THRIFT_STRUCT, 1 + table->column_count);
    put_string(out, 4, "root");
    put_i32(out, 5, table->column_count);
    end_struct(out);
    for (const trc_table_column *each = table->columns; each < table->columns + table->column_count; each++) {
        put_i32(out, 1, physical_types[each->type]);
        put_i32(out, 3, REPETITION_OPTIONAL);
        put_string(out, 4, each->name);
        if (each->type == TRC_CELL_TEXT)
            put_i32(out, 6, CONVERTED_UTF8);
        end_struct(out);
    }
}

static void end(trc_export_table *table) {
    const writer *self = table->state;
    trc_prose *out = &table->out;
    if (self->rows_in_group > 0)
        write_group(table);
    const size_t start = out->bytes.count;
    put_i32(out, 1, 1); /* the version */
    put_schema(out, table);
    put_i64(out, 3, self->row_count);
    begin_list(out, 4, THRIFT_STRUCT, self->group_count);
    put_all(out, &self->groups);
    put_string(out, 6, "trialscope");
    end_struct(out);
    put_fixed(out, out->bytes.count - start, 4);
    put_bytes(out, magic, sizeof magic);
}

static void release(trc_export_table *table) {
    writer *self = table->state;
    if (self == NULL)
        return;
    for (size_t i = 0; i < table->column_count; i++)
        clear_chunk(&self->chunks[i]);
    trc_prose_release(&self->groups);
    trc_prose_release(&self->page);
    trc_prose_release(&self->gzipped);
    free(self);
}

const trc_table_encoder trc_parquet_encoder = {begin, add_row, end, release};
