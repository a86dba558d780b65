#include "check/analysis/losses.h"
#include "check/observed/samples.h"

enum { MOST_POINTS = 64, QUARTERS = 4, LEAST_STEPS = 32, FIRST_LOSSES = 3 };
enum { RATE_FACTOR = 5, VAST_FACTOR = 10, LONG_RUN = 1000, LARGE_RETURN = 1000 };

/* Healthy attention logits stay under 100, but not by far. */
static const double ATTENTION_FACTOR = 3;

typedef struct {
    size_t first, middle, last; /* all 0 if there is no growth */
} growth;

typedef struct {
    trc_curve loss;
    double start;  /* of the loss */
    int64_t upset; /* the step from which vast growth may be the loss's doing */
} context;

static bool is_high(const context *self, size_t at) {
    return self->loss.values[at] > self->start + fmax(fabs(self->start), 1);
}

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_ACTIVATION;
}

/* Once the loss itself has run away, large activations are a symptom. */
static bool is_loss_calm(const context *self, const trc_step_part *part) {
    size_t at = 0;
    TRC_SEEK(at, self->loss.count, self->loss.parts[at]->step.global <= part->step.global);
    return at == 0 || !is_high(self, at - 1);
}

/* Growth that comes of fitting the data slows down. This does not: in each quarter, it is by like factors. */
static bool is_exponential(const double *sizes, size_t width) {
    const double second = log(sizes[2 * width] / sizes[width]);
    const double third = log(sizes[3 * width] / sizes[2 * width]);
    const double fourth = log(sizes[4 * width] / sizes[3 * width]);
    return sizes[width] > sizes[0] && sizes[2 * width] > 3 * sizes[0] &&
           fmin(second, fmin(third, fourth)) > log(1.5) && fourth > 0.75 * second;
}

static bool keeps_rising(const double *sizes, size_t width) {
    for (size_t at = 0; at < QUARTERS * width; at += width)
        if (sizes[at + width] < 1.05 * sizes[at])
            return false;
    return sizes[4 * width] > 1.5 * sizes[2 * width];
}

/* The stretch that ends first, at its longest. Above `vast`, any growth that goes on is enough. */
static growth find_growth(const trc_job *job, const context *self, trc_curve sizes, double least,
                          double vast) {
    for (size_t last = QUARTERS; last < sizes.count; last++) {
        if (sizes.values[last] < least)
            continue;
        for (size_t width = (last < MOST_POINTS ? last : MOST_POINTS) / QUARTERS; width > 0; width--) {
            const size_t first = last - QUARTERS * width;
            const trc_curve stretch = trc_curve_slice(sizes, first, last - first + 1);
            const double steps = (double)trc_steps_spanned(stretch);
            /* Over many thousands of steps, healthy transformers grow outliers in the thousands. */
            const bool is_vast = sizes.parts[last]->step.global < self->upset &&
                                 sizes.values[last] > vast * fmin(fmax(steps / LONG_RUN, 1), VAST_FACTOR);
            if (steps >= LEAST_STEPS &&
                sizes.values[last] > trc_number(job, "factor") * sizes.values[first] &&
                (is_exponential(stretch.values, width) || (is_vast && keeps_rising(stretch.values, width))) &&
                is_loss_calm(self, stretch.parts[2 * width]))
                return (growth){first, first + 2 * width, last};
        }
    }
    return (growth){0};
}

static void tell(trc_job *job, uint32_t tensor, trc_curve sizes, growth found) {
    trc_fire(job,
             TRC_FINDING(tensor, sizes.parts[found.last], sizes.values[found.last], trc_number(job, "limit")),
             "The largest %s%s grows from %s through %s to %s, %s.",
             tensor != TRC_NO_ID ? "magnitude in " : "attention logit",
             tensor != TRC_NO_ID ? trc_name(job, tensor) : "", trc_shown(sizes.values[found.first]).text,
             trc_shown(sizes.values[found.middle]).text, trc_shown(sizes.values[found.last]).text,
             trc_during(job, trc_curve_slice(sizes, found.first, found.last - found.first + 1)).text);
}

static trc_status examine_attention(trc_job *job, const context *self, trc_sites sites) {
    const double limit = trc_number(job, "limit");
    for (size_t site = 0; site < sites.count && job->outcome.findings.count == 0; site++) {
        const trc_site_samples samples = sites.items[site];
        trc_curve sizes;
        TRC_TRY(trc_curve_new(job, samples.count, &sizes));
        for (size_t at = 0; at < samples.count; at++)
            trc_curve_add(&sizes, samples.items[at]->part, trc_fact(samples.items[at], "largest"));
        const growth found = find_growth(job, self, sizes, limit, ATTENTION_FACTOR * limit);
        if (found.last == 0)
            continue;
        tell(job, TRC_NO_ID, sizes, found);
        trc_blame_observed(job, samples.items[0], samples.items[0]->facts);
        if (sites.count > 1)
            trc_detail(job, "It is in attention number %s of the forward pass, counting from 0.",
                       trc_shown(trc_fact(samples.items[0], "place")).text);
        trc_advise(job, "Normalise the queries and keys, as with F.rms_norm(q, q.shape[-1:]), or lower the "
                        "learning rate.");
    }
    return TRC_OK;
}

/* The least that the largest magnitude was within each point, so that spikes do not count. */
static trc_status need_sizes(trc_job *job, trc_scope scope, trc_curve *sizes) {
    const trc_overview *overview = NULL;
    TRC_TRY(trc_need_overview(job, scope, 1U << TRC_STAT_MIN | 1U << TRC_STAT_MAX, MOST_POINTS, &overview));
    TRC_TRY(trc_curve_new(job, overview->points.count, sizes));
    for (size_t point = 0; point < overview->points.count; point++) {
        const trc_step_part *part = trc_catalog_find_part(
            &job->trial->catalog, overview->points.items[point].global.first, scope.worker);
        if (part != NULL)
            trc_curve_add(sizes, part,
                          fmax(trc_overview_cell(overview, TRC_STAT_MAX, scope.tensor, point).low,
                               -trc_overview_cell(overview, TRC_STAT_MIN, scope.tensor, point).high));
    }
    return TRC_OK;
}

/* A warm-up in a straight line at most quadruples the rate in the last three quarters of any stretch. */
static trc_status need_rising_rate(trc_job *job, trc_curve sizes, growth found, bool *has_risen) {
    const uint32_t tensor = trc_first_with_role(job, TRC_ROLE_LEARNING_RATE);
    if (tensor == TRC_NO_ID)
        return TRC_OK;
    trc_scope scope = trc_scope_of(job, tensor);
    scope.first_step = sizes.parts[(found.first + found.middle) / 2]->step.global;
    scope.last_step = sizes.parts[found.last]->step.global;
    scope.most_steps = 2;
    trc_curve rate;
    TRC_TRY(trc_need_curve(job, scope, trc_mean, &rate));
    *has_risen = rate.count == 2 && rate.values[1] > RATE_FACTOR * rate.values[0];
    return TRC_OK;
}

/* It stops at the first layer, from which the later ones take their growth. */
static trc_status examine_outputs(trc_job *job, const context *self) {
    /* A regression has to reach its targets, and a value function its returns. */
    const double room =
        fmax(sqrt(fabs(self->start)), job->check->meanings.is_nonstationary ? LARGE_RETURN : 0);
    const double least = fmax(trc_number(job, "limit"), fmax(VAST_FACTOR * room, 2 * fabs(self->start)));
    trc_scope scope = job->scope;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job) && job->outcome.findings.count == 0;
         scope.tensor++) {
        if (!trc_is_selected(job, scope.tensor))
            continue;
        trc_bounds bounds;
        TRC_TRY(trc_need_bounds(job, scope, &bounds));
        const double high = fmax(bounds.high.of[TRC_STAT_MAX], -bounds.low.of[TRC_STAT_MIN]);
        const double low = fmax(bounds.low.of[TRC_STAT_MAX], -bounds.high.of[TRC_STAT_MIN]);
        if (high < least || high < trc_number(job, "factor") * low)
            continue;
        trc_curve sizes;
        TRC_TRY(need_sizes(job, scope, &sizes));
        const growth found = find_growth(job, self, sizes, least, VAST_FACTOR * trc_number(job, "limit"));
        if (found.last == 0)
            continue;
        bool follows_rate = false;
        TRC_TRY(need_rising_rate(job, sizes, found, &follows_rate));
        if (follows_rate)
            return TRC_OK;
        tell(job, scope.tensor, sizes, found);
    }
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_sites attention;
    TRC_TRY(trc_need_samples(job, "attention", &attention));
    if (attention.count == 0 && !job->is_chosen && trc_first_with_role(job, TRC_ROLE_ACTIVATION) == TRC_NO_ID)
        return trc_skip(job);
    context self = {.upset = INT64_MAX};
    if (job->check->lead_loss != TRC_NO_ID)
        TRC_TRY(trc_need_loss(job, job->check->lead_loss, &self.loss));
    self.start = self.loss.count > 0 ? trc_median(job, trc_curve_slice(self.loss, 0, FIRST_LOSSES)) : 0;
    if (!job->is_chosen)
        TRC_TRY(examine_attention(job, &self, attention));
    /* An update that throws the loss also leaves vast outputs behind. */
    for (size_t at = self.loss.count; at-- > 0;)
        self.upset = is_high(&self, at) ? self.loss.parts[at]->step.global : self.upset;
    return examine_outputs(job, &self);
}

const trc_rule trc_rule_activation_growth = {
    .name = "ActivationGrowth",
    .trouble = "had growing activations",
    .summary = "attention logits or a layer's outputs keep growing, before the loss shows it",
    .why = "Softmax saturates, 16-bit formats lose precision, and the run often diverges later.",
    .condition = "Over 32 steps or more, the largest magnitude grows `factor` times, to above `limit`. "
                 "Halfway there, the loss had not doubled from its start. An output must also be far larger "
                 "than the first loss suggests of the targets, and the learning rate must not have risen "
                 "fivefold after the first quarter. The growth is of one of two kinds:\n"
                 "- It is exponential, and threefold by halfway.\n"
                 "- It goes on throughout, to ten times `limit`, or three times for attention logits. Beyond "
                 "1,000 steps that level rises with their number, up to tenfold. For an output, the loss has "
                 "never doubled by then.",
    .needs = "Record the layers' outputs, as watch does.",
    .advice = "Lower the learning rate or add weight decay. Put a norm after that layer, or for output "
              "logits add 1e-4 * logits.logsumexp(-1).square().mean() to the loss.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_INSTABILITY, "StaleSecondMoment", "SaturatedActivation"),
    .parameters = (const trc_parameter[]){{"limit", TRC_NON_NEGATIVE_NUMBER, 100,
                                           "The least magnitude that counts", NULL},
                                          {"factor", TRC_NON_NEGATIVE_NUMBER, 20, "The least growth", NULL},
                                          {0}},
    .suits = suits,
    .examine = examine,
};
