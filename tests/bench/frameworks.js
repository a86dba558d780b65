// The time that each framework's hook adds to a step of real training.
import { built } from "../support/files.js";
import { figure, here, inNewFolder, measure, median, printCells, printTable } from "./harness.js";

const LABELS = {
  "idle hook": "a hook, at a step that it does not save",
  save_all: "`save_all`",
  watch: "`watch`",
  statistics: "statistics of everything",
};
const HOOKS = ["idle hook", "save_all"];

function compare(title, framework, sides, environment = "frameworks") {
  const seconds = inNewFolder((folder) =>
    measure(built(`${environment}/bin/python`), [
      here("framework_steps.py"),
      framework,
      folder,
      "bare",
      ...sides,
    ]),
  );
  for (const side of sides) {
    const added = seconds[side].map((time, round) => 1000 * (time - seconds.bare[round]));
    printCells(
      `${title}, ${figure(1000 * median(seconds.bare))} ms`,
      LABELS[side],
      `${figure(median(added))} ms (${figure(Math.min(...added))} to ${figure(Math.max(...added))})`,
      `${Math.round(median(added.map((time, round) => time / seconds.bare[round] / 10)))}%`,
    );
  }
}

export function benchFrameworks() {
  printTable("Time added to a step, in other frameworks", "Bare step", "Recorder", "Adds (range)", "Share");
  compare("TensorFlow graph", "tensorflow", HOOKS);
  compare("Keras on TensorFlow", "keras", [...HOOKS, "watch"]);
  compare("Keras on JAX", "keras_on_jax", ["watch"]);
  compare("XGBoost", "xgboost", HOOKS);
  compare("JAX with Flax", "jax", ["statistics", "watch"]);
  compare("MXNet", "mxnet", HOOKS, "mxnet");
}
