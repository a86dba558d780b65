import torch
import transformers
from grid import GRID, SECRET


def write(folder):
    for number, (lr, seed) in enumerate(GRID):
        transformers.set_seed(seed)
        config = transformers.GPT2Config(
            vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
        )
        counting = [(start + torch.arange(8)) % 16 for start in torch.randint(16, (128,))]
        rows = [{"input_ids": each, "labels": each} for each in counting]
        arguments = transformers.TrainingArguments(
            str(folder / f"job{number}"),
            learning_rate=lr,
            seed=seed,
            max_steps=30,
            logging_steps=2,
            eval_strategy="steps",
            eval_steps=10,
            save_strategy="no",
            report_to="tensorboard",
            hub_token=SECRET,
            use_cpu=True,
            disable_tqdm=True,
        )
        model = transformers.GPT2LMHeadModel(config)
        trainer = transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:8])
        trainer.train()
        trainer.save_model()
