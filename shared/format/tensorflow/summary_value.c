#include "format/tensorflow/summary_value.h"

#include "base/text.h"
#include "format/wire.h"

#include <math.h>
#include <stdlib.h>

enum { HISTOGRAM_MIN = 1, HISTOGRAM_MAX, HISTOGRAM_NUM, HISTOGRAM_SUM, HISTOGRAM_SQUARES };
enum { HISTOGRAM_LIMITS = 6, HISTOGRAM_COUNTS = 7, BUCKET_COLUMNS = 3 };
enum { IMAGE_HEIGHT = 1, IMAGE_WIDTH = 2, IMAGE_ENCODED = 4 };

#define NO_HISTOGRAM "holds a histogram that is not valid"

/* Histograms */

static bool is_count(double number) {
    return number >= 0.5 && number <= (double)TRC_MAX_INTEGER;
}

static trc_status add_bucket(trc_intervals *buckets, double lower, double upper, double count) {
    if (buckets == NULL || !is_count(count) || !isfinite(lower) || !isfinite(upper))
        return TRC_OK;
    return TRC_ARRAY_ADD(buckets, (trc_interval){fmin(lower, upper), upper, (uint64_t)round(count)});
}

/* An extreme that is not finite shows that the tensor was not, though not in how many places. */
static void take_extremes(double min, double max, trc_figures *figures) {
    double *of = figures->of;
    of[TRC_STAT_FLAGS] = (isnan(min) || isnan(max) ? TRC_ROW_HAS_NAN : 0) |
                         (max == HUGE_VAL ? TRC_ROW_HAS_POSITIVE_INF : 0) |
                         (min == -HUGE_VAL ? TRC_ROW_HAS_NEGATIVE_INF : 0);
    if (of[TRC_STAT_FLAGS] != 0 || !(of[TRC_STAT_COUNT] > 0))
        return;
    of[TRC_STAT_MIN] = min;
    of[TRC_STAT_MAX] = max;
    of[TRC_STAT_NAN] = of[TRC_STAT_INF] = 0;
    if (min > 0 || max < 0 || min == max)
        of[TRC_STAT_ZEROS] = min == 0 ? of[TRC_STAT_COUNT] : 0;
}

/* The file has only raw sums, so a deviation far below the mean is lost to rounding. */
static void take_sums(double sum, double squares, trc_figures *figures) {
    double *of = figures->of;
    if (isnan(of[TRC_STAT_MIN]) || !isfinite(sum) || !isfinite(squares))
        return;
    const double mean = of[TRC_STAT_MEAN] = sum / of[TRC_STAT_COUNT];
    of[TRC_STAT_STD] = sqrt(fmax(squares / of[TRC_STAT_COUNT] - mean * mean, 0));
    of[TRC_STAT_L2] = sqrt(squares);
    if (of[TRC_STAT_MIN] >= 0 || of[TRC_STAT_MAX] <= 0)
        of[TRC_STAT_L1] = fabs(sum);
}

/* A bucket runs from the limit before it to its own, within the extremes. */
static trc_status add_limited_buckets(trc_span limits, trc_span counts, double min, double max,
                                      trc_intervals *buckets) {
    double lower = min;
    for (size_t at = 0; at + sizeof(double) <= limits.size && at + sizeof(double) <= counts.size;
         at += sizeof(double)) {
        const double upper = fmax(fmin(trc_double_of_bits(trc_load_u64(limits.bytes + at)), max), lower);
        TRC_TRY(add_bucket(buckets, lower, upper, trc_double_of_bits(trc_load_u64(counts.bytes + at))));
        lower = upper;
    }
    return TRC_OK;
}

static trc_status read_old_histogram(trc_span message, trc_figures *figures, trc_intervals *buckets,
                                     trc_error *error) {
    double numbers[HISTOGRAM_SQUARES + 1] = {0};
    trc_wire wire = {message, false};
    for (trc_field field; trc_wire_next(&wire, &field);)
        if (field.number <= HISTOGRAM_SQUARES)
            numbers[field.number] = trc_field_double(field);
    if (wire.is_malformed)
        return TRC_FAIL(error, TRC_DAMAGED, NO_HISTOGRAM);
    figures->of[TRC_STAT_COUNT] = is_count(numbers[HISTOGRAM_NUM]) ? round(numbers[HISTOGRAM_NUM]) : 0;
    take_extremes(numbers[HISTOGRAM_MIN], numbers[HISTOGRAM_MAX], figures);
    take_sums(numbers[HISTOGRAM_SUM], numbers[HISTOGRAM_SQUARES], figures);
    if (buckets == NULL)
        return TRC_OK;

    trc_bytes rooms[2] = {0};
    trc_span limits;
    trc_span counts;
    trc_status status = trc_wire_gather(message, HISTOGRAM_LIMITS, &rooms[0], &limits);
    if (status == TRC_OK)
        status = trc_wire_gather(message, HISTOGRAM_COUNTS, &rooms[1], &counts);
    if (status == TRC_OK)
        status = add_limited_buckets(limits, counts, numbers[HISTOGRAM_MIN], numbers[HISTOGRAM_MAX], buckets);
    free(rooms[0].items);
    free(rooms[1].items);
    return status;
}

/* Each row is a left edge, a right edge and a count. There are no sums. */
static trc_status read_bucket_rows(const trc_tensor_proto *tensor, trc_figures *figures,
                                   trc_intervals *buckets) {
    double min = HUGE_VAL;
    double max = -HUGE_VAL;
    double total = 0;
    for (size_t at = 0; at < tensor->event.element_count; at += BUCKET_COLUMNS) {
        const double lower = trc_tensor_proto_at(tensor, at);
        const double upper = trc_tensor_proto_at(tensor, at + 1);
        const double count = trc_tensor_proto_at(tensor, at + 2);
        if (!is_count(count))
            continue;
        min = lower < min || isnan(lower) ? lower : min;
        max = upper > max || isnan(upper) ? upper : max;
        total += round(count);
        TRC_TRY(add_bucket(buckets, lower, upper, count));
    }
    figures->of[TRC_STAT_COUNT] = total;
    take_extremes(min, max, figures);
    return TRC_OK;
}

trc_status trc_summary_histogram(trc_summary_value value, trc_tensor_proto *scratch, trc_figures *figures,
                                 trc_intervals *buckets, trc_error *error) {
    *figures = trc_figures_unknown();
    if (!value.is_tensor)
        return read_old_histogram(value.message, figures, buckets, error);
    const trc_status status = trc_tensor_proto_decode(value.message, scratch, error);
    if (status != TRC_OK && status != TRC_NOT_FOUND)
        return status;
    const trc_event *event = &scratch->event;
    if (status != TRC_OK || event->dtype == TRC_STRING || event->shape.rank != 2 ||
        event->shape.sizes[1] != BUCKET_COLUMNS)
        return TRC_FAIL(error, TRC_DAMAGED, NO_HISTOGRAM);
    return read_bucket_rows(scratch, figures, buckets);
}

/* Images */

static const char *media_type_of(trc_span encoded) {
    static const struct {
        const char *start, *type;
    } known[] = {{"\x89PNG", "image/png"}, {"\xFF\xD8\xFF", "image/jpeg"}, {"GIF8", "image/gif"}};
    for (size_t i = 0; i < TRC_COUNT_OF(known); i++)
        if (encoded.size >= strlen(known[i].start) &&
            memcmp(encoded.bytes, known[i].start, strlen(known[i].start)) == 0)
            return known[i].type;
    return "application/octet-stream";
}

static trc_status add_image(trc_images *images, int64_t width, int64_t height, trc_span encoded) {
    return TRC_ARRAY_ADD(images, (trc_image){width, height, media_type_of(encoded), encoded});
}

static int64_t number_in(trc_string digits) {
    int64_t number = 0;
    return trc_text_read_integer((const char *)digits.data, digits.len, &number) > 0 ? number : 0;
}

trc_status trc_summary_images(trc_summary_value value, trc_tensor_proto *scratch, trc_images *images,
                              trc_error *error) {
    if (!value.is_tensor)
        return add_image(images, (uint32_t)trc_wire_find(value.message, IMAGE_WIDTH).integer,
                         (uint32_t)trc_wire_find(value.message, IMAGE_HEIGHT).integer,
                         trc_wire_find(value.message, IMAGE_ENCODED).bytes);
    const trc_status status = trc_tensor_proto_decode(value.message, scratch, error);
    if (status != TRC_OK && status != TRC_NOT_FOUND)
        return status;
    const trc_event *event = &scratch->event;
    if (status != TRC_OK || event->dtype != TRC_STRING || event->element_count < 2)
        return TRC_FAIL(error, TRC_DAMAGED, "holds images that are not valid");
    for (size_t i = 2; i < event->element_count; i++)
        TRC_TRY(add_image(images, number_in(event->strings[0]), number_in(event->strings[1]),
                          (trc_span){event->strings[i].data, event->strings[i].len}));
    return TRC_OK;
}
