// Which lines the charts of a comparison have, and what the charts share.
import type { Library } from "../../state/library.js";
import { Memo } from "../../state/memo.js";
import type { Scope } from "../../state/scope.js";
import { tickedAmong } from "../../state/ticks.js";
import { CurveStore } from "./curve-store.js";
import { groupsOf, type Group } from "./grouping.js";
import { Looks, tintingOf, tintOf, type Look, type Tinting } from "./looks.js";
import { membersOf, type Member, type Overlay } from "./members.js";
import { differingAmong } from "./settings.js";
import { Spotlight } from "./spotlight.js";

export type Entry = Group & Look;

export interface Lineup {
  overlay: Overlay;
  members: readonly Member[];
  ticked: readonly Member[];
  /** What is drawn. */
  entries: readonly Entry[];
  /** It is the same for as long as the entries would be drawn the same. */
  stamp: string;
  /** By each member's name, ticked or not. */
  keys: ReadonlyMap<string, Look & Pick<Group, "id">>;
  /** The settings in which the ticked differ. */
  differing: readonly string[];
  tinting?: Tinting;
  store: CurveStore;
  spotlight: Spotlight;
}

class Memory {
  readonly store = new CurveStore();
  readonly spotlight = new Spotlight();
  readonly looks: Record<Overlay, Looks> = { runs: new Looks(), workers: new Looks(), attempts: new Looks() };
  readonly lineup = new Memo<Lineup>();
}

/** It outlasts the view, and goes with the library's sources. */
const memories = new WeakMap<Library, Memo<Memory>>();

function memoryOf(library: Library): Memory {
  const memo = memories.get(library) ?? new Memo();
  memories.set(library, memo);
  return memo.get(library.work, () => new Memory());
}

function lineUp(
  scope: Scope,
  overlay: Overlay,
  { store, spotlight, looks: { [overlay]: looks } }: Memory,
): Lineup {
  const { view, theme } = scope;
  const sweep = overlay === "runs" ? scope.library.sweep : undefined;
  const members = membersOf(scope, overlay);
  const names = new Set(
    sweep
      ? scope.ticked
      : tickedAmong(
          members.map(({ name }) => name),
          view,
        ),
  );
  const ticked = members.filter(({ name }) => names.has(name));
  const all = groupsOf(members, view, overlay, sweep?.groups);
  const drawn = groupsOf(ticked, view, overlay, sweep?.groups);
  const tinting = sweep && tintingOf(members, view.hue, theme);
  looks.assign(all, drawn);
  const lookOf = (group: Group): Look =>
    tinting ? { colour: tintOf(group, tinting), dash: [] } : looks.of(group.id);
  const entries = drawn.map((group) => ({ ...group, ...lookOf(group) }));
  const keys = new Map(
    [...all, ...drawn].flatMap((group) => {
      const key = { id: group.id, ...lookOf(group) };
      return group.members.map(({ name }) => [name, key] as const);
    }),
  );
  const stamp = entries
    .map(({ label, colour, dash, members }) =>
      [label, colour, dash, members.map(({ stamp }) => stamp)].join(),
    )
    .join("\n");
  const differing = differingAmong(ticked, sweep?.groups?.differing);
  return { overlay, members, ticked, entries, stamp, keys, differing, tinting, store, spotlight };
}

/** What the reader has chosen of a lineup. */
export function choicesIn({ view, runName, worker, theme }: Scope, overlay: Overlay): unknown[] {
  const { show, hide, among, seeds, average, hue } = view;
  return [overlay, show, hide, among, seeds, average, hue, theme, worker, overlay !== "runs" && runName];
}

export function lineupOf(scope: Scope, overlay: Overlay): Lineup {
  const { library, snapshot } = scope;
  const memory = memoryOf(library);
  const data = overlay === "runs" ? [library.names, library.sweep] : [snapshot, library.revision];
  return memory.lineup.get([...choicesIn(scope, overlay), ...data], () => lineUp(scope, overlay, memory));
}
