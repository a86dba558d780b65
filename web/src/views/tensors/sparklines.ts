// Tiny charts of the tensors in sight: a scalar's value, or else a tensor's norm.
import { html, nothing, svg } from "lit";
import type { Overview, Selection } from "../../../../wasm/src/types.js";
import { shareOf } from "../../charts/heat.js";
import { scaleFor } from "../../charts/value-scale.js";
import { NON_FINITE } from "../../data/measures.js";
import type { Snapshot } from "../../data/snapshot.js";
import type { Scope } from "../../state/scope.js";
import { Memo } from "../../state/memo.js";
import type { Question } from "../../ui/reading.js";

const POINTS = 28;
const [WIDTH, HEIGHT] = [56, 16];
/** Tensors are read in fixed batches, so that scrolling back finds them cached. Without a digest each is costly. */
const BATCH = { withDigest: 256, without: 8 };

interface Sparkline {
  values: Float64Array;
  flags: Float64Array;
}

export type Sparklines = ReadonlyMap<string, Sparkline>;

const places = new Memo<Map<string, number>>();

function batchesOf({ tensors }: Snapshot, names: readonly string[], size: number): number[] {
  const placeOf = places.get([tensors], () => new Map(tensors.map(({ name }, at) => [name, at])));
  return [...new Set(names.map((name) => Math.floor((placeOf.get(name) ?? 0) / size)))].sort((a, b) => a - b);
}

async function read(
  snapshot: Snapshot,
  wish: Selection & { names: string[] },
  signal: AbortSignal,
): Promise<[string, Sparkline][]> {
  const [count, mean, l2] = (await snapshot.ask(
    ["Reading the sparklines", wish],
    (trial, options) => trial.overviews(["count", "mean", "l2"], { ...wish, maxPoints: POINTS, ...options }),
    signal,
  )) as [Overview, Overview, Overview];
  return count.names.map((name, at) => {
    const hasNorm = !count.high[at]?.includes(1) && l2.high[at]?.some((norm) => !Number.isNaN(norm));
    return [
      name,
      {
        values: (hasNorm ? l2 : mean).high[at] ?? new Float64Array(),
        flags: count.flags[at] ?? new Float64Array(),
      },
    ];
  });
}

export function sparklinesOf(
  { snapshot, mode, worker }: Scope,
  names: readonly string[],
): Question<Sparklines> {
  const size = snapshot.info.digest === "none" && !snapshot.isLog ? BATCH.without : BATCH.withDigest;
  const batches = batchesOf(snapshot, names, size);
  // Each is of the first mode that has it, since another's batches may be of another size.
  const modes = mode ? [mode] : [...snapshot.info.modes, undefined];
  return {
    key: [snapshot, mode, worker, batches.join()],
    async ask(signal) {
      const found = new Map<string, Sparkline>();
      // One at a time, to leave room for the charts.
      for (const batch of batches) {
        for (const each of modes) {
          const left = snapshot.tensors
            .slice(batch * size, (batch + 1) * size)
            .flatMap(({ name }) => (found.has(name) ? [] : name));
          if (left.length === 0) break;
          for (const entry of await read(snapshot, { mode: each, worker, names: left }, signal))
            found.set(...entry);
        }
      }
      return found;
    },
  };
}

export function renderSparkline(sparkline: Sparkline | undefined): unknown {
  if (!sparkline) return html`<svg class="spark" aria-hidden="true"></svg>`;
  const { values, flags } = sparkline;
  const scale = scaleFor([values], undefined);
  const xOf = (at: number): string => (2 + ((WIDTH - 4) * at) / Math.max(1, values.length - 1)).toFixed(1);
  let [line, faults, isJoined] = ["", "", false];
  for (const [at, value] of values.entries()) {
    const y = HEIGHT - 2 - (HEIGHT - 4) * shareOf(scale.place(value), scale.range);
    if (!Number.isNaN(y))
      line += `${isJoined ? "" : `M${xOf(at)} ${y.toFixed(1)}`}L${xOf(at)} ${y.toFixed(1)}`;
    // A point that was not recorded is bridged, and one that is not finite is not.
    if (!Number.isNaN(flags[at])) isJoined = !Number.isNaN(y);
    if ((flags[at] ?? 0) & NON_FINITE) faults += `M${xOf(at)} 2V${HEIGHT - 2}`;
  }
  return html`<svg
    class="spark"
    viewBox="0 0 ${WIDTH} ${HEIGHT}"
    role=${faults ? "img" : nothing}
    aria-hidden=${!faults}
    aria-label=${faults ? "holds NaN or inf" : nothing}
  >
    ${svg`<path d=${line} /><path class="faults" d=${faults} />`}
  </svg>`;
}
