"""Every case of the zoo, and what `check` must say of it."""

import bad_data
import bad_models
import non_finite
import odd
import replicas
import schedules

# Each is called with and without its fault. It may return fields that one of the rule's findings must have.
FAULTS = {
    non_finite.log_of_zero: "FirstNonFinite",
    non_finite.fp16_overflow: "FirstNonFinite",
    non_finite.nan_in_a_batch: "FirstNonFinite",
    non_finite.nan_in_backward: "FirstNonFinite",
    bad_models.high_rate: "Divergence",
    bad_models.high_peak_rate: "Divergence",
    bad_models.sigmoid_stack: "VanishingGradient",
    bad_models.dead_relus: "DeadRelu",
    bad_models.left_out_of_optimizer: "UnchangedTensor",
    bad_models.detached_branch: "UnchangedTensor",
    bad_models.large_weights: "PoorWeightInitialization",
    bad_models.small_weights: "PoorWeightInitialization",
    bad_data.unnormalised_inputs: "CheckInputImages",
    bad_data.overfitting: "Overfit",
    bad_data.class_imbalance: "ClassImbalance",
    bad_data.shuffled_labels: "LossNotDecreasing",
    schedules.stall_under_annealing: "LossNotDecreasing",
    schedules.spike_after_unfreezing: "GradNormSpike",
    replicas.drifting_replicas: "WorkerDivergence",
}

ODD = [
    odd.masks,
    odd.frozen_layers,
    odd.zero_adapters,
    odd.warm_up,
    odd.gan,
    odd.sparse_embeddings,
    odd.loss_scaling,
    odd.converged_plateau,
]
