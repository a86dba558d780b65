"""Finds the first NaN or infinity with torch's own hooks, and nothing of trialscope's but its names."""

from functools import partial

STEPS_AFTER = 5


class Oracle:
    def __init__(self, model, gradients=True):
        self.step = -1
        self.first = {}
        model.register_forward_pre_hook(self.begin_step)
        for name, module in model.named_modules():
            if name:
                module.register_forward_hook(partial(self.see_output, f"{name}_output_0"))
        for name, parameter in model.named_parameters() if gradients else ():
            parameter.register_hook(partial(self.see, f"gradient/{type(model).__name__}_{name}"))

    def begin_step(self, model, inputs):
        self.step += 1
        self.see("batch_0", inputs[0])

    def see_output(self, name, module, inputs, output):
        self.see(name, output)

    def see(self, name, tensor):
        if not self.first and not tensor.isfinite().all():
            self.first = {"tensor": name, "modeStep": self.step}

    def has_seen_enough(self):
        """A few more steps let the fault spread, so that the check has to tell it from what follows."""
        return bool(self.first) and self.step >= self.first["modeStep"] + STEPS_AFTER
