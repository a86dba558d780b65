// Which members are averaged: those that the reader asks for, or else only what the core knows to be seeds.
import type { RunGroups } from "../../../../wasm/src/sweep-types.js";
import { splitAtColon, type ViewState } from "../../state/view-state.js";
import { NOUNS, settingOf, type Member, type Overlay } from "./members.js";
import { settingText } from "./settings.js";

/** One line: a member, or the mean of several. */
export interface Group {
  /** It stays the same whichever of its members are ticked. */
  id: string;
  label: string;
  members: Member[];
}

/** Undefined for a member that stays by itself. */
type Grouper = (member: Member) => Pick<Group, "id" | "label"> | undefined;

const labelled = (label: string, id: unknown = label): ReturnType<Grouper> => ({
  // No name of a member starts so.
  id: `\0${JSON.stringify(id)}`,
  label,
});

function byFolder({ name }: Member): ReturnType<Grouper> {
  const folder = name.slice(0, Math.max(0, name.lastIndexOf("/")));
  return labelled(folder || "all runs", folder);
}

function bySeed({ seeds }: RunGroups): Grouper {
  const groups = new Map(
    seeds.flatMap(({ label, runs }) => runs.map((run) => [run, labelled(label, runs[0])])),
  );
  return ({ name }) => groups.get(name);
}

function bySettings(settings: readonly string[]): Grouper {
  return (member) => {
    const values = settings.map((name) => settingOf(member, name));
    const words = settings.flatMap((name, at) =>
      values[at] === undefined ? [] : `${name}=${settingText(values[at])}`,
    );
    return words.length === 0 && settings.length > 0
      ? undefined
      : labelled(words.join(" ") || "all runs", values);
  };
}

/** The values that the view's `average` may have. */
export function averagings(settings: readonly string[]): string[] {
  return ["folder", "all", ...["by", "over"].flatMap((way) => settings.map((name) => `${way}:${name}`))];
}

export function averagingName(average: string | undefined): string {
  const [way, setting] = splitAtColon(average ?? "");
  if (way === "by") return `runs of the same ${setting}`;
  if (way === "over") return `runs that differ only in ${setting}`;
  return average === undefined ? "–" : average === "all" ? "all runs" : "runs of the same folder";
}

export function groupsSeeds({ seeds, average }: ViewState, known: RunGroups | undefined): boolean {
  return average === undefined && (seeds ?? Boolean(known?.seeds.length));
}

function grouperFor(view: ViewState, overlay: Overlay, known: RunGroups | undefined): Grouper | undefined {
  const all: Grouper = () => labelled(`all ${NOUNS[overlay]}s`);
  if (overlay !== "runs") return overlay === "workers" && view.seeds ? all : undefined;
  if (groupsSeeds(view, known)) return known?.seeds.length ? bySeed(known) : byFolder;
  const [way, setting] = splitAtColon(view.average ?? "");
  if (way === "by") return bySettings([setting]);
  if (way === "over" && known?.differing.includes(setting))
    return bySettings(known.differing.filter((name) => name !== setting));
  return view.average === "all" ? all : view.average === "folder" ? byFolder : undefined;
}

export function groupsOf(
  members: readonly Member[],
  view: ViewState,
  overlay: Overlay,
  known: RunGroups | undefined,
): Group[] {
  const grouper = grouperFor(view, overlay, known);
  const groups = new Map<string, Group>();
  for (const member of members) {
    const { id, label } = grouper?.(member) ?? { id: member.name, label: member.name };
    if (!groups.has(id)) groups.set(id, { id, label, members: [] });
    groups.get(id)?.members.push(member);
  }
  return [...groups.values()];
}
