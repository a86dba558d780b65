// Each target's program and first inputs, made from the fixtures and from trials that the writer records.
import { basename } from "node:path";
import { inflateSync } from "node:zlib";
import { range, watched } from "../support/digest.js";
import { unpack } from "../support/files.js";
import { unpackLog } from "../support/logs.js";
import { filesUnder } from "../support/memory-source.js";
import { SOFTMAX_TWICE } from "../support/observations.js";
import { SQRT_TRACE } from "../support/op-traces.js";
import { record, scalar, vector } from "../support/writer.js";
import { PLAIN_YAML, PYTHON_JSON, PYTHON_YAML, TABLE } from "../support/settings.js";
import { DUMPS, LOGS } from "./logs.js";
import { REQUESTS } from "./requests.js";

const UNCHECKED_FOOTER = 0x062dc0b3;

function* recordsOf(bytes) {
  for (let offset = 0; offset < bytes.length;) {
    const end = offset + 12 + bytes.readUInt32LE(offset);
    const isChecked = bytes.readUInt32LE(end) !== UNCHECKED_FOOTER;
    yield { offset, payload: bytes.subarray(offset + 12, end), isChecked };
    offset = end + 4;
  }
}

/** The zlib stream is the last field of a `Packed`, after two keys and two varints. */
function inflated(packed) {
  let at = 0;
  do while (packed[++at] >= 0x80);
  while (packed[++at] === 0x12);
  return inflateSync(packed.subarray(at));
}

const withoutChecksum = (json) => String(json).replace(/,"checksum":\d+/, "");

const piece = (letter, ...parts) =>
  Buffer.concat([[0xf5, 0xc0, 0xfa], letter, ...parts].map((part) => Buffer.from(part)));

function piecesOf([path, bytes]) {
  if (!/tfevents|tfdbg|journal$|roster$|\.segment$/.test(path))
    return [piece("F", `${path}\n`, withoutChecksum(bytes))];
  const pieceOf = ({ offset, payload, isChecked }) =>
    path.endsWith(".segment")
      ? piece("Z", Uint32Array.of(offset).buffer, inflated(payload))
      : piece(isChecked ? "R" : "U", payload);
  return [piece("F", `${path}\n`), ...Array.from(recordsOf(bytes), pieceOf)];
}

/** As folder.h describes. */
const bundleOf = (files) => Buffer.concat([...files].flatMap(piecesOf));

const withChecks = (bundles) => bundles.flatMap((each) => [each, Buffer.concat([Buffer.from("C"), each])]);

const only = (files, pattern) => [...files].filter(([path]) => pattern.test(path));
const without = (files, pattern) => [...files].filter(([path]) => !pattern.test(path));

function stepOf(step, stored) {
  const keep = (tensor) => (stored.includes(step) ? tensor : watched(tensor));
  const blowsUp = step >= 2 ? [NaN, Infinity] : [0, 1e-9];
  return {
    step,
    mode: step % 4 === 3 ? "EVAL" : "TRAIN",
    modeStep: step % 4 === 3 ? step >> 2 : step - (step >> 2),
    tensors: [
      { ...vector("fc.weight", [step, -1, 0.5, 0], "weights"), shape: [2, 2], role: "weight", module: "fc" },
      { ...vector("gradient/fc.weight", [-step, ...blowsUp], "gradients"), role: "gradient", module: "fc" },
      scalar("loss", 1 / (step + 1), "losses"),
    ].map(keep),
  };
}

const stepsOf = (start, end, stored = []) => range(start, end).map((step) => stepOf(step, stored));

const ODD_TENSORS = [
  { name: "labels", dtype: "int64", shape: [2], data: BigInt64Array.of(0n, 1n) },
  { name: "predictions", dtype: "bfloat16", shape: [2, 2], data: Uint16Array.of(16256, 0, 0, 16384) },
  { name: "text", dtype: "string", shape: [2], data: ["größe", ""] },
  scalar("smdebug/reductions/abs_max/x", 2),
];

function recordedTrials() {
  const resumed = record({ steps: stepsOf(0, 3, [2]), dies: true });
  record({ folder: resumed, resume: true, steps: stepsOf(2, 4), dies: true });
  const workers = record({ workerCount: 2, steps: stepsOf(0, 2) });
  record({ folder: workers, workerCount: 2, worker: "/job:1", steps: stepsOf(0, 1), dies: true });
  return [
    record({ steps: stepsOf(0, 4, [1]), patterns: { layers: "^fc" } }),
    record({ steps: stepsOf(0, 40) }),
    record({ steps: [{ step: 2 ** 40, tensors: ODD_TENSORS }], checksums: true }),
    record({ steps: stepsOf(1, 3, [1, 2]), noDigest: true }),
    resumed,
    workers,
    record({ steps: [stepOf(1, []), { ...stepOf(2, []), trace: SQRT_TRACE, replay: "batch" }] }),
    record({ steps: [stepOf(0, []), { ...stepOf(1, []), seen: SOFTMAX_TWICE }] }),
  ].map(filesUnder);
}

export function makeTargets() {
  const recorded = recordedTrials();
  const fixtures = (...names) => names.map((name) => filesUnder(unpack(name)));
  const trials = [...recorded, ...fixtures("checksums", "unfinished")];
  const folders = [
    ...trials,
    without(recorded[2], /^digest/),
    without(recorded[3], /^index/),
    without(recorded[0], /journal$/),
  ].map(bundleOf);
  const files = [...trials, ...fixtures("dtypes", "pytorch-reductions")].flatMap((each) => [...each]);
  const logs = [...LOGS, ...["resumed", "tf1"].map((name) => filesUnder(unpackLog(name)))];
  const payloads = only(files, /tfevents$/).flatMap(([, bytes]) => [...recordsOf(bytes)]);
  return {
    events: { seeds: payloads.map(({ payload }) => payload), mostBytes: 1024 },
    json: {
      seeds: [
        ...only(files, /\.json$/).flatMap(([, bytes]) => [bytes, withoutChecksum(bytes)]),
        ...files.map(([path]) => basename(path)),
        ...["worker_0/", "000000000012/", "smdebug/reductions/abs_l2/x"],
      ],
      mostBytes: 4096,
    },
    settings: { seeds: [PYTHON_YAML, PLAIN_YAML, PYTHON_JSON, TABLE], mostBytes: 2048, shortRuns: 3000 },
    digest: { seeds: only(files, /^digest/).map((file) => bundleOf([file])), mostBytes: 8192 },
    requests: {
      seeds: REQUESTS,
      mostBytes: 2048,
      trial: folders[0],
      shortRuns: 3000,
    },
    trial: { seeds: withChecks(folders), mostBytes: 16384, shortRuns: 300 },
    tensorboard: { program: "trial", seeds: withChecks(logs.map(bundleOf)), mostBytes: 8192, shortRuns: 500 },
    tfdbg: { program: "trial", seeds: withChecks(DUMPS.map(bundleOf)), mostBytes: 4096, shortRuns: 300 },
    indexing: { seeds: folders, mostBytes: 16384, shortRuns: 300 },
  };
}
