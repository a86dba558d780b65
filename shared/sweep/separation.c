/* Among many settings and few runs, some setting always fits. So each answer is held to how many would be
 * expected to fit as well if the affected runs had been drawn by lot. */
#include "sweep/separation.h"

#include "base/hash.h"

#include <math.h>
#include <stdlib.h>

/* That number, at most: for conditions that only the affected runs meet, and for one that others meet too. */
static const double MOST_EXACT_BY_CHANCE = 0.25, MOST_PARTIAL_BY_CHANCE = 0.01;

/* A condition that all the affected runs meet, and not all the others. */
typedef struct {
    trc_condition condition;
    const trc_setting *column;
    trc_ids spared; /* the others that do */
    size_t values;  /* how many the setting takes */
} candidate;

typedef struct {
    const trc_settings *settings;
    const trc_run_side *sides;
    size_t compared, affected;
    TRC_ARRAY(candidate) candidates;
    size_t varied;     /* settings, other than seeds */
    double cuts;       /* conditions that there are, on them all */
    double exact_cuts; /* those that as many runs meet as were affected */
    size_t exact_settings;
} search;

/* That the affected runs all lie among this many. */
static double chance_within(const search *self, size_t meeting) {
    double chance = 1;
    for (size_t i = 0; i < self->affected; i++)
        chance *= (double)(meeting - i) / (double)(self->compared - i);
    return chance;
}

/* By way of text, so that it prints with no more digits. */
static double rounded(double number, int digits) {
    cJSON *parsed = cJSON_Parse(trc_shown_to(number, digits).text);
    const double value = parsed != NULL ? parsed->valuedouble : number;
    cJSON_Delete(parsed);
    return value;
}

/* With the fewest digits, from three, that leave the nearest other value on the other side. */
static double bound_between(double inside, double outside) {
    for (int digits = 3; digits < 16; digits++) {
        double bound = rounded(inside, digits);
        if (outside < inside ? bound > inside : bound < inside) {
            const double unit = pow(10, floor(log10(fabs(inside))) + 1 - digits);
            bound = rounded(bound + copysign(unit, outside - inside), digits);
        }
        if (outside < inside ? outside < bound && bound <= inside : inside <= bound && bound < outside)
            return bound;
    }
    return inside;
}

/* A stretch of a column's cells, up to but not including `end`. */
typedef struct {
    size_t start, end;
} stretch;

static size_t end_of_value(const trc_setting_cells *cells, size_t at) {
    const cJSON *value = cells->items[at].value;
    while (at < cells->count && trc_setting_compare(cells->items[at].value, value) == 0)
        at++;
    return at;
}

/* `met` has the cells that meet it, or for TRC_DIFFERS those that do not. */
static trc_status add_candidate(search *self, candidate found, const trc_setting_cells *cells, stretch met) {
    if (met.end - met.start == cells->count) /* the runs that lack it may have had the same */
        return TRC_OK;
    TRC_TRY(TRC_ARRAY_ADD(&self->candidates, found));
    trc_ids *spared = &self->candidates.items[self->candidates.count - 1].spared;
    const bool is_outside = found.condition.relation == TRC_DIFFERS;
    for (size_t at = 0; at < cells->count; at++)
        if ((met.start <= at && at < met.end) != is_outside &&
            self->sides[cells->items[at].run] == TRC_SPARED)
            TRC_TRY(TRC_ARRAY_ADD(spared, cells->items[at].run));
    return TRC_OK;
}

/* One run is all that there is at a point between others, so that shows nothing. */
static bool may_equal(const search *self, const trc_setting *column, bool is_ordered, bool is_at_edge) {
    return self->affected > 1 || (!column->is_seed && (!is_ordered || is_at_edge));
}

/* Also gives the stretch of values that the affected runs have, which is empty unless all have one. */
static size_t count_cuts(search *self, const trc_setting *column, const trc_setting_cells *cells,
                         bool is_ordered, stretch *taken) {
    size_t values = 0;
    size_t exact = 0;
    size_t affected = 0;
    for (size_t at = 0, end = 0; at < cells->count; at = end, values++) {
        end = end_of_value(cells, at);
        const bool is_at_edge = at == 0 || end == cells->count;
        exact += end - at == self->affected && may_equal(self, column, is_ordered, is_at_edge);
        exact += is_ordered && !is_at_edge && (end == self->affected || cells->count - at == self->affected);
        for (size_t i = at; i < end; i++) {
            if (self->sides[cells->items[i].run] != TRC_AFFECTED)
                continue;
            *taken = (stretch){affected++ == 0 ? at : taken->start, end};
        }
    }
    if (affected < self->affected)
        *taken = (stretch){0};
    self->varied += values > 1 && !column->is_seed;
    self->cuts += (double)(values > 1 ? values * (is_ordered ? 3 : 1) : 0);
    self->exact_cuts += (double)(values > 1 ? exact : 0);
    self->exact_settings += values > 1 && exact > 0;
    return values;
}

static size_t count_affected(const search *self, const trc_setting_cells *cells, stretch among) {
    size_t count = 0;
    for (size_t at = among.start; at < among.end; at++)
        count += self->sides[cells->items[at].run] == TRC_AFFECTED;
    return count;
}

/* As when sigmoid and tanh go wrong, and relu does not. */
static trc_status consider_exception(search *self, candidate found, const trc_setting_cells *cells) {
    stretch untouched = {0};
    size_t count = 0;
    for (size_t at = 0, end = 0; at < cells->count; at = end) {
        end = end_of_value(cells, at);
        self->exact_cuts += cells->count - (end - at) == self->affected;
        if (count_affected(self, cells, (stretch){at, end}) == 0 && count++ == 0)
            untouched = (stretch){at, end};
    }
    if (count != 1)
        return TRC_OK;
    found.condition =
        (trc_condition){found.column->name, TRC_DIFFERS, cells->items[untouched.start].value, 0};
    return add_candidate(self, found, cells, untouched);
}

static trc_status consider_cells(search *self, const trc_setting *column, const trc_setting_cells *cells) {
    const bool is_ordered = !column->is_seed && cJSON_IsNumber(cells->items[cells->count - 1].value);
    stretch taken = {0};
    const size_t values = count_cuts(self, column, cells, is_ordered, &taken);
    if (taken.end == 0)
        return TRC_OK;
    const cJSON *least = cells->items[taken.start].value;
    const cJSON *greatest = cells->items[taken.end - 1].value;
    candidate found = {{column->name, TRC_EQUALS, least, 0}, column, .values = values};
    if (!is_ordered && !column->is_seed && trc_setting_compare(least, greatest) != 0)
        return consider_exception(self, found, cells);
    const bool is_at_edge = taken.start == 0 || taken.end == cells->count;
    if (trc_setting_compare(least, greatest) == 0 && may_equal(self, column, is_ordered, is_at_edge)) {
        TRC_TRY(add_candidate(self, found, cells, taken));
        if (is_at_edge)
            return TRC_OK;
    }
    if (is_ordered && taken.start > 0) {
        found.condition.relation = TRC_AT_LEAST;
        found.condition.bound =
            bound_between(least->valuedouble, cells->items[taken.start - 1].value->valuedouble);
        TRC_TRY(add_candidate(self, found, cells, (stretch){taken.start, cells->count}));
    }
    if (!is_ordered || taken.end == cells->count)
        return TRC_OK;
    found.condition.relation = TRC_AT_MOST;
    found.condition.bound = bound_between(greatest->valuedouble, cells->items[taken.end].value->valuedouble);
    return add_candidate(self, found, cells, (stretch){0, taken.end});
}

/* A few runs with "None" or "auto" must not cost the numbers their order. */
static void narrow_to_numbers(const search *self, trc_setting_cells *cells) {
    size_t numbers = 0;
    while (numbers < cells->count && cJSON_IsNumber(cells->items[numbers].value))
        numbers++;
    if (numbers > self->affected && count_affected(self, cells, (stretch){0, numbers}) == self->affected)
        cells->count = numbers;
}

static trc_status consider(search *self, const trc_setting *column) {
    trc_setting_cells compared = {0};
    trc_status status = TRC_OK;
    for (size_t i = 0; status == TRC_OK && i < column->cells.count; i++)
        if (self->sides[column->cells.items[i].run] != TRC_NOT_COMPARED)
            status = TRC_ARRAY_ADD(&compared, column->cells.items[i]);
    narrow_to_numbers(self, &compared);
    if (status == TRC_OK && compared.count > 0)
        status = consider_cells(self, column, &compared);
    free(compared.items);
    return status;
}

static bool fits_exactly(const search *self, const trc_setting *column) {
    for (size_t i = 0; i < self->candidates.count; i++)
        if (self->candidates.items[i].column == column && self->candidates.items[i].spared.count == 0)
            return true;
    return false;
}

/* Adds to each run's sum a hash of which value it has. */
static void add_hashes(const trc_setting *column, size_t *sums) {
    const trc_setting_cells *cells = &column->cells;
    uint32_t hash = trc_hash_text(TRC_HASH_START, column->name);
    for (size_t at = 0; at < cells->count;) {
        hash = trc_hash_text(hash, "next");
        for (const size_t end = end_of_value(cells, at); at < end; at++)
            sums[cells->items[at].run] += hash;
    }
}

/* Whether each affected run has a spared twin, the same but for its seed and the settings that fit. That is
 * an experiment, however few the runs. `sums` has a zero for each run. */
static bool is_controlled(const search *self, size_t *sums) {
    const trc_settings *settings = self->settings;
    for (size_t i = 0; i < settings->columns.count; i++) {
        const trc_setting *column = &settings->columns.items[i];
        if (column->differs && !column->repeats && !column->is_seed && !fits_exactly(self, column))
            add_hashes(column, sums);
    }
    for (size_t run = 0; run < settings->runs.count; run++) {
        bool lacks_twin = self->sides[run] == TRC_AFFECTED;
        for (size_t other = 0; lacks_twin && other < settings->runs.count; other++)
            lacks_twin = self->sides[other] != TRC_SPARED || sums[other] != sums[run];
        if (lacks_twin)
            return false;
    }
    return true;
}

/* All that fit are named, since the runs cannot tell which is to blame. */
static bool find_exact(const search *self, size_t *marks, trc_separation *separation) {
    size_t count = 0;
    bool is_of_seed = false;
    for (size_t i = 0; i < self->candidates.count; i++) {
        const candidate *each = &self->candidates.items[i];
        if (each->spared.count == 0 && count++ < TRC_MOST_CONDITIONS) {
            separation->conditions[count - 1] = each->condition;
            is_of_seed |= each->column->is_seed;
        }
    }
    if (count == 0 || count > TRC_MOST_CONDITIONS)
        return count > 0;
    if (self->exact_cuts * chance_within(self, self->affected) <= MOST_EXACT_BY_CHANCE ||
        (!is_of_seed && (self->exact_settings == count || is_controlled(self, marks))))
        separation->count = count;
    return true;
}

/* `marks` has `mark` for the spared runs of one candidate. */
static bool shares_no_run(const candidate *other, const size_t *marks, size_t mark) {
    for (size_t i = 0; i < other->spared.count; i++)
        if (marks[other->spared.items[i]] == mark)
            return false;
    return true;
}

static void find_pair(const search *self, size_t *marks, trc_separation *separation) {
    const double pairs = (double)self->varied * ((double)self->varied - 1) / 2;
    const double chance = pairs * chance_within(self, self->affected);
    for (size_t i = 0; self->affected > 1 && i < self->candidates.count; i++) {
        const candidate *first = &self->candidates.items[i];
        for (size_t at = 0; at < first->spared.count; at++)
            marks[first->spared.items[at]] = i + 1;
        for (const candidate *second = first + 1; second < self->candidates.items + self->candidates.count;
             second++) {
            /* A pair has four corners, each with a cut for each value of its coarser setting. */
            const double cuts = 4 * (fmin((double)first->values, (double)second->values) - 1);
            if (first->column != second->column && !first->column->is_seed && !second->column->is_seed &&
                cuts * chance <= MOST_EXACT_BY_CHANCE && shares_no_run(second, marks, i + 1)) {
                *separation = (trc_separation){{first->condition, second->condition}, 2, 0};
                return;
            }
        }
    }
}

static void find_partial(const search *self, trc_separation *separation) {
    const candidate *best = NULL;
    for (size_t i = 0; i < self->candidates.count; i++)
        if (best == NULL || self->candidates.items[i].spared.count < best->spared.count)
            best = &self->candidates.items[i];
    if (best != NULL &&
        self->cuts * chance_within(self, self->affected + best->spared.count) <= MOST_PARTIAL_BY_CHANCE)
        *separation = (trc_separation){{best->condition}, 1, best->spared.count};
}

trc_status trc_separate(const trc_settings *settings, const trc_run_side *sides, trc_separation *separation) {
    *separation = (trc_separation){0};
    search self = {.settings = settings, .sides = sides};
    for (size_t run = 0; run < settings->runs.count; run++) {
        self.compared += sides[run] != TRC_NOT_COMPARED;
        self.affected += sides[run] == TRC_AFFECTED;
    }
    size_t *marks = calloc(settings->runs.count + 1, sizeof *marks);
    trc_status status = marks != NULL ? TRC_OK : TRC_NO_MEMORY;
    for (size_t i = 0; status == TRC_OK && i < settings->columns.count; i++)
        if (settings->columns.items[i].differs && !settings->columns.items[i].repeats)
            status = consider(&self, &settings->columns.items[i]);
    if (status == TRC_OK && !find_exact(&self, marks, separation)) {
        find_pair(&self, marks, separation);
        if (separation->count == 0)
            find_partial(&self, separation);
    }
    for (size_t i = 0; i < self.candidates.count; i++)
        free(self.candidates.items[i].spared.items);
    free(self.candidates.items);
    free(marks);
    return status;
}
