// Small TensorBoard logs and tfdbg dumps, as maps from paths to bytes.
import {
  buckets,
  double,
  event,
  eventFile,
  float,
  restartAt,
  scalars,
  sized,
  summary,
  tensor,
  whole,
} from "../support/logs.js";

const [FLOAT32, FLOAT64, INT32, STRING, INT64, HALF] = [1, 2, 3, 7, 9, 19];
const [CURT_HEALTH, CONCISE_HEALTH, FULL_HEALTH, SHAPE, FULL_TENSOR] = [2, 3, 4, 5, 8];

const filesOf = (files) =>
  Object.entries(files).map(([path, records]) => [path, Buffer.concat(records.flat())]);
const doubles = (field, ...numbers) => sized(field, Float64Array.from(numbers));

const histogram = sized(
  5,
  ...[-1, 2, 3, 1, 5].map((figure, at) => double(at + 1, figure)),
  doubles(6, 0, 1, 9),
  doubles(7, 1, 1, 1),
);
const setting = sized(1, sized(1, "lr"), sized(2, double(2, 0.1)));
const hyperparameters = sized(9, sized(1, sized(1, "hparams"), sized(2, sized(3, setting))));

export const LOGS = [
  {
    [eventFile()]: [
      scalars("ray/tune/loss", [1]),
      summary("args/text_summary", 0, tensor(STRING, [1], sized(8, '{"a": {"b": 1}}'), "text")),
      summary("_hparams_/session_start_info", 0, hyperparameters),
    ],
    "hparams.yaml": [Buffer.from("lr: 1e-3\na: {b: [1]}\n")],
    "params.json": [Buffer.from('{"lr": true}')],
    "result.json": [Buffer.from('{"loss": NaN, "training_iteration": 2}\n')],
  },
  {
    [eventFile()]: [scalars("loss", [0, 1, 2]), restartAt(1), scalars("loss", [1])],
    [eventFile(1)]: scalars("loss", [0, 5]),
  },
  {
    [`train/${eventFile()}`]: scalars("loss", [0, 1], () => NaN),
    [`validation/${eventFile()}`]: scalars("loss", [1]),
  },
  {
    [eventFile()]: [
      summary("old", 0, histogram),
      summary(
        "new",
        1,
        buckets([
          [-1, 0, 2],
          [0, 3, 1],
        ]),
      ),
    ],
  },
  {
    [eventFile()]: [
      summary("old", 0, sized(4, whole(1, 1), whole(2, 1), sized(4, "PNG"))),
      summary(
        "new",
        0,
        tensor(STRING, [3], Buffer.concat(["1", "1", "PNG"].map((text) => sized(8, text))), "images"),
      ),
      summary("text", 1, tensor(STRING, [2], sized(8, "a"), "text")),
      summary("_hparams_/session_start_info", 0, hyperparameters),
      event(0, sized(4, "graph")),
    ],
  },
  {
    [eventFile()]: [
      summary("a", 0, tensor(FLOAT32, [2, 2], float(5, 1))),
      summary("b", 0, tensor(INT64, [2], sized(10, [1, 2]))),
      summary("c", 1, tensor(HALF, [], whole(13, 15360), "scalars")),
      summary("d", 1, tensor(INT32, [1], sized(4, Int32Array.of(7)), "pr_curves")),
    ],
  },
].map(filesOf);

const FIGURES = {
  [CURT_HEALTH]: [1, 1],
  [CONCISE_HEALTH]: [1, 4, 0, 1, 1],
  [FULL_HEALTH]: [1, -1, FLOAT32, 1, 4, 1, 0, 1, 1, 1, 0],
  [SHAPE]: [1, FLOAT32, 1, 4, 4, 0, 0, 0, 0, 0],
  [FULL_TENSOR]: [0, NaN, -1],
};

function dumpOf(mode, numbers) {
  const proto = [whole(1, FLOAT64), sized(2, sized(2, whole(1, numbers.length))), doubles(4, ...numbers)];
  const location = (field) => sized(field, sized(2, "frame"));
  const creation = (name, input) =>
    event(
      0,
      sized(
        7,
        sized(1, "Log"),
        sized(2, name),
        sized(3, "f"),
        sized(4, "graph"),
        sized(6, input),
        location(8),
      ),
    );
  const execution = (time, type) =>
    event(
      time,
      sized(
        9,
        sized(1, type),
        sized(4, [time]),
        sized(5, [time + 1]),
        whole(6, mode),
        sized(7, ...proto),
        location(8),
      ),
    );
  const trace = (time, name) =>
    event(
      time,
      sized(10, sized(1, "graph"), sized(2, name), whole(3, 0), whole(4, mode), sized(5, ...proto)),
    );
  return filesOf({
    "tfdbg_events.1.host.source_files": [event(0, sized(4, sized(1, "/train.py"), sized(3, "  y = log(x)")))],
    "tfdbg_events.1.host.stack_frames": [
      event(0, sized(6, sized(1, "frame"), sized(2, whole(1, 0), whole(2, 1)))),
    ],
    "tfdbg_events.1.host.graphs": [creation("a", "x:0"), creation("b", "a:0")],
    "tfdbg_events.1.host.execution": [
      execution(1, "Mul"),
      execution(2, "__inference_f_1"),
      execution(6, "Mul"),
    ],
    "tfdbg_events.1.host.graph_execution_traces": [trace(3, "a"), trace(4, "b"), trace(7, "a")],
  });
}

export const DUMPS = Object.entries(FIGURES).map(([mode, numbers]) => dumpOf(mode, numbers));
