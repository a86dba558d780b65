"""FSDP under the trainers. They choose it only for GPUs, so here they are told that it has been chosen."""

import accelerate
import causal_lm
import lightning
import torch
import torch.nn.functional as F
from lightning.pytorch.strategies import FSDPStrategy, ModelParallelStrategy
from split_models import CPU, ROWS, Block, batch, blocks, clip
from torch.distributed.fsdp import fully_shard

import trialscope.lightning
import trialscope.transformers


def hugging_face(folder, version):
    """Gives the Trainer's log. It trains through Accelerate."""
    callback = trialscope.transformers.WatchCallback(folder, on_error="raise")
    model = causal_lm.tiny_model(tie_word_embeddings=True)
    trainer = causal_lm.make_trainer(
        f"{folder}-output",
        [callback],
        model,
        gradient_accumulation_steps=2,
        eval_on_start=True,
        eval_strategy="steps",
        eval_steps=2,
    )
    state = trainer.accelerator.state
    state.fsdp_plugin = accelerate.FullyShardedDataParallelPlugin(
        fsdp_version=version,
        auto_wrap_policy="transformer_based_wrap",
        cpu_ram_efficient_loading=False,
        **{"sync_module_states": False, "use_orig_params": True} if version == 1 else {},
    )
    # For good, since the state is made afresh now and then.
    type(state).distributed_type = property(lambda _: accelerate.DistributedType.FSDP, lambda *_: None)
    trainer.is_fsdp_enabled = True
    accelerate.PartialState._shared_state["device"] = state.device = (
        CPU  # and not cpu:0, which FSDP 1 refuses
    )
    trainer.train()
    return trainer.state.log_history


class _Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.figures = blocks(), []

    def configure_model(self):
        for each in self.net if self.device_mesh is not None else ():
            fully_shard(each, mesh=self.device_mesh["data_parallel"])

    def training_step(self, batch):
        self.loss = F.cross_entropy(self.net(batch[0]), batch[1])
        return self.loss

    def validation_step(self, batch):
        return F.cross_entropy(self.net(batch[0]), batch[1])

    def on_before_optimizer_step(self, optimizer):
        self.figures.append((self.loss.item(), clip(self.trainer.model)))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.trainer.model.parameters(), 1e-2)


class _OnCpu(FSDPStrategy):
    """Lightning refuses its own class there, and gives FSDP a GPU's number."""

    def _setup_model(self, model):
        return super()._setup_model(
            torch.distributed.fsdp.FullyShardedDataParallel(model, device_id=CPU, **self.kwargs)
        )


def lightning_module(folder, version, **options):
    """Gives each step's loss and norm."""
    strategy = _OnCpu(auto_wrap_policy={Block}, **options) if version == 1 else ModelParallelStrategy(2, 1)
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    callback = trialscope.lightning.WatchCallback(folder, on_error="raise")
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy=strategy, max_epochs=2, callbacks=[callback], **quiet
    )
    module = _Module()
    rows = torch.utils.data.TensorDataset(*map(torch.cat, zip(*(batch() for _ in range(4)), strict=True)))
    held_out = torch.utils.data.TensorDataset(*batch())
    trainer.fit(module, *(torch.utils.data.DataLoader(each, ROWS) for each in (rows, held_out)))
    return module.figures
