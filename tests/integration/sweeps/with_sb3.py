from grid import GRID, RUINOUS_RATE
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HParam


class LogsSettings(BaseCallback):
    """Stable-Baselines3 logs no hyperparameters unless it is told to."""

    def _on_training_start(self):
        model = self.model
        settings = {"algorithm": type(model).__name__, "lr": model.learning_rate, "seed": model.seed}
        logged = HParam(settings, {"rollout/ep_rew_mean": 0})
        self.logger.record("hparams", logged, exclude=("stdout", "log", "json", "csv"))

    def _on_step(self):
        return True


def write(folder):
    for lr, seed in GRID:
        common = {"learning_rate": lr, "seed": seed, "tensorboard_log": str(folder), "device": "cpu"}
        common["policy_kwargs"] = {"net_arch": [16]}
        if lr == RUINOUS_RATE:  # PPO would raise before it logs a NaN
            DQN("MlpPolicy", "CartPole-v1", learning_starts=50, **common).learn(300, LogsSettings(), 2)
        else:
            PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=2, **common).learn(1024, LogsSettings())
