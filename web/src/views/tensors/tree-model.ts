// Tensors as a tree, by module or by collection.
import type { ListedTensor } from "../../../../wasm/src/types.js";
import { stateKeyOf } from "../../data/optimizer-state.js";

export interface Branch {
  /** The same across refreshes. */
  id: string;
  label: string;
  children: (Branch | string)[];
  /** Of the tensors in and under it. */
  count: number;
}

export interface TreeRow {
  id: string;
  parent: Branch;
  depth: number;
  /** One of these two. */
  tensor?: string;
  branch?: Branch;
  isOpen?: boolean;
}

const FIRST_COLLECTIONS = ["losses", "metrics"];
/** "all" would repeat every other, and the rest are a graph's wiring. */
const HIDDEN_COLLECTIONS = /^(all$|inputs_of\/)/;
const DERIVED_KINDS = ["gradient", "output_gradient", "update_ratio", "dead_units"];
const CURVE_KINDS = ["loss", "metric"];

/** The name that a gradient, say, is filed under: its weight's. */
function subjectOf(tensor: ListedTensor | undefined): string | undefined {
  if (stateKeyOf(tensor) !== undefined) return tensor?.of;
  return tensor && DERIVED_KINDS.includes(tensor.kind) ? tensor.stem : undefined;
}

/** Where no module was recorded, the name's own folders stand in. */
function findPath(tensor: ListedTensor): string[] {
  if (tensor.module !== null) return tensor.module.split(/[./]/).filter(Boolean);
  return (subjectOf(tensor) ?? tensor.name).split(/[./]/).slice(0, -1).filter(Boolean);
}

/** Each key that is typed in the search builds the tree again. */
const paths = new WeakMap<ListedTensor, string[]>();

function pathOf(tensor: ListedTensor): string[] {
  const path = paths.get(tensor) ?? findPath(tensor);
  paths.set(tensor, path);
  return path;
}

/** A branch that holds only another becomes one with it. */
function folded(branch: Branch): Branch {
  const children = branch.children.map((child) => (typeof child === "string" ? child : folded(child)));
  const [only] = children;
  return children.length === 1 && typeof only === "object" && branch.id !== ""
    ? { ...only, label: `${branch.label}.${only.label}` }
    : { ...branch, children };
}

export function byModule(tensors: readonly ListedTensor[]): Branch {
  const root: Branch = { id: "", label: "", children: [], count: tensors.length };
  const branches = new Map<string, Branch>();
  const isCurve = (tensor: ListedTensor): boolean =>
    CURVE_KINDS.includes(tensor.kind) && pathOf(tensor).length === 0;
  const branchesOf = (tensor: ListedTensor): Branch[] => {
    let parent = root;
    return pathOf(tensor).map((label) => {
      const id = `${parent.id}/${label}`;
      let branch = branches.get(id);
      if (!branch) {
        branches.set(id, (branch = { id, label, children: [], count: 0 }));
        parent.children.push(branch);
      }
      return (parent = branch);
    });
  };
  root.children.push(...tensors.filter(isCurve).map(({ name }) => name));
  // Weights are recorded first, but the modules should stand in the order of the forward pass.
  tensors.filter(({ kind }) => kind === "activation").forEach(branchesOf);
  // A gradient or an optimizer's state follows the tensor that it is of.
  const places = new Map(tensors.map(({ name }, at) => [name, at]));
  const placeOf = (tensor: ListedTensor): number =>
    places.get(subjectOf(tensor) ?? "") ?? places.get(tensor.name) ?? 0;
  const filed = tensors.flatMap((tensor) => (isCurve(tensor) ? [] : { tensor, place: placeOf(tensor) }));
  for (const { tensor } of filed.sort((a, b) => a.place - b.place)) {
    const path = branchesOf(tensor);
    for (const branch of path) branch.count++;
    (path.at(-1) ?? root).children.push(tensor.name);
  }
  return folded(root);
}

export function byCollection(
  tensors: readonly ListedTensor[],
  collections: Record<string, string[]>,
): Branch {
  const names = tensors.map(({ name }) => name);
  const kept = new Set(names);
  const members = new Map(Object.entries(collections).filter(([label]) => !HIDDEN_COLLECTIONS.test(label)));
  const collected = new Set([...members.values()].flat());
  const branchOf = (label: string, children: string[]): Branch => ({
    id: `:${label}`,
    label,
    children,
    count: children.length,
  });
  const branches = [...new Set([...FIRST_COLLECTIONS, ...members.keys()])].map((label) =>
    branchOf(label, members.get(label)?.filter((name) => kept.has(name)) ?? []),
  );
  branches.push(
    branchOf(
      "in no collection",
      names.filter((name) => !collected.has(name)),
    ),
  );
  return { id: "", label: "", children: branches.filter(({ count }) => count > 0), count: names.length };
}

/** With the best answers to a search first, and each branch where its best tensor belongs. */
export function ranked(root: Branch, rankOf: (name: string) => number): Branch {
  const sort = (node: Branch | string): { node: Branch | string; rank: number } => {
    if (typeof node === "string") return { node, rank: rankOf(node) };
    const children = node.children.map(sort).sort((a, b) => a.rank - b.rank);
    return { node: { ...node, children: children.map((child) => child.node) }, rank: children[0]?.rank ?? 0 };
  };
  return sort(root).node as Branch;
}

/** Under the module "/layers/0", "gradient/Net_layers.0.weight" is "weight · gradient". */
export function labelOf(
  { parent: { id: branchId }, tensor: name = "", branch }: TreeRow,
  tensor: ListedTensor | undefined,
): string {
  if (branch) return branch.label;
  if (!branchId.startsWith("/")) return name;
  const rest = subjectOf(tensor) ?? name;
  const kind =
    rest === name ? undefined : (stateKeyOf(tensor) ?? tensor?.kind.replace("output_", "").replace("_", " "));
  const at = rest.replaceAll(".", "/").lastIndexOf(branchId.slice(1));
  const tail = at < 0 ? "" : rest.slice(at + branchId.length - 1);
  return /^[._/]./.test(tail) ? tail.slice(1) + (kind ? ` · ${kind}` : "") : name;
}

export function rowsOf(root: Branch, isOpen: (branch: Branch) => boolean): TreeRow[] {
  const rows: TreeRow[] = [];
  const add = (parent: Branch, depth: number): void => {
    for (const child of parent.children) {
      if (typeof child === "string") {
        rows.push({ id: `${parent.id} ${child}`, parent, depth, tensor: child });
        continue;
      }
      rows.push({ id: child.id, parent, depth, branch: child, isOpen: isOpen(child) });
      if (isOpen(child)) add(child, depth + 1);
    }
  };
  add(root, 0);
  return rows;
}

/** The ids of the branches that lead to a tensor, or undefined if none does. */
export function branchesTo(branch: Branch, tensor: string): string[] | undefined {
  for (const child of branch.children) {
    const rest = typeof child === "string" ? (child === tensor ? [] : undefined) : branchesTo(child, tensor);
    if (rest) return [branch.id, ...rest];
  }
  return undefined;
}
