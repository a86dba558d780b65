#include "catalog/goal.h"

#include "catalog/words.h"

#define LOWER                                                                                                \
    " loss error err merror mse rmse rmsle mae mape smape perplexity ppl bpc bpb wer cer fid nll logloss"    \
    " mlogloss crossentropy ece lpips "
#define HIGHER                                                                                               \
    " acc acc1 acc5 accuracy top1 top5 auc auroc auprc aucpr f1 precision recall iou miou dice ap map bleu"  \
    " rouge rouge1 rouge2 meteor ndcg mrr psnr ssim r2 reward rewards rew return returns success pearson"    \
    " spearman spearmanr matthews mcc kappa "
/* Such a figure is about a metric, and is none itself. */
#define SPREAD " std stddev var variance count "

trc_goal trc_goal_of(const char *name, const trc_meaning *meaning) {
    const trc_role role = meaning->role;
    if ((role != TRC_ROLE_LOSS && role != TRC_ROLE_METRIC && role != TRC_ROLE_OTHER) ||
        meaning->loss_kind == TRC_LOSS_WEIGHT || trc_meaning_has(meaning, TRC_BOOKKEEPING))
        return TRC_NO_GOAL;
    const bool is_lower = meaning->loss_kind != TRC_NO_LOSS || trc_words_have_any(name, LOWER);
    if (!is_lower && !trc_meaning_has(meaning, TRC_ACCURACY) && !trc_words_have_any(name, HIGHER))
        return TRC_NO_GOAL;
    if (trc_words_have_any(name, SPREAD))
        return TRC_NO_GOAL;
    return is_lower ? TRC_MINIMISE : TRC_MAXIMISE;
}
