// The list of tensors, with its search.
import { css, html, nothing, type TemplateResult } from "lit";
import { query, state } from "lit/decorators.js";
import { grouped } from "../../../../wasm/src/text.js";
import { messageOf } from "../../../../wasm/src/errors.js";
import type { ListedTensor } from "../../../../wasm/src/types.js";
import { controls } from "../../ui/controls.js";
import { rowAfterKey } from "../../ui/keys.js";
import { Memo } from "../../state/memo.js";
import { nameFilter, nameRank } from "../../ui/name-filter.js";
import { cutName } from "../../ui/names.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { choices, icon, searchField } from "../../ui/widgets.js";
import { Windowed } from "../../ui/windowed.js";
import { renderSparkline, sparklinesOf } from "./sparklines.js";
import {
  branchesTo,
  byCollection,
  byModule,
  labelOf,
  ranked,
  rowsOf,
  type Branch,
  type TreeRow,
} from "./tree-model.js";

const ROW_HEIGHT = 26;
const INDENT = 11;
/** With more tensors than this, the branches start closed. */
const MOST_SHOWN_OPEN = 150;

@element("trs-tensor-tree")
export class TensorTree extends Part {
  static override styles = [
    controls,
    css`
      :host {
        display: flex;
        flex-direction: column;
        gap: 6px;
        min-height: 0;
      }
      .row {
        flex-wrap: nowrap;
        gap: 6px;
        padding: 0 10px;
      }
      input {
        flex: 1;
      }
      [role="tree"] {
        flex: 1;
        min-height: 0;
        overflow: hidden auto;
      }
      [role="tree"]:focus-visible {
        outline: none;
      }
      [role="tree"]:focus-visible .active {
        outline: 2px solid var(--accent);
        outline-offset: -2px;
      }
      [role="treeitem"] {
        display: flex;
        align-items: center;
        gap: 4px;
        height: ${ROW_HEIGHT}px;
        padding-right: 10px;
        cursor: pointer;
      }
      [role="treeitem"]:hover {
        background: var(--hover);
      }
      [role="treeitem"][aria-selected="true"] {
        background: var(--accent-wash);
        color: var(--accent);
      }
      [aria-expanded] {
        font-weight: 600;
      }
      [aria-expanded] svg.icon {
        width: 12px;
        color: var(--muted);
      }
      .count {
        font-weight: 400;
      }
      .spark {
        flex: none;
        width: 56px;
        height: 16px;
        fill: none;
        stroke: var(--series-1);
        stroke-width: 1.2;
        stroke-linecap: round;
        stroke-linejoin: round;
      }
      .spark .faults {
        stroke: var(--nan);
        stroke-width: 2;
        stroke-linecap: butt;
      }
    `,
  ];

  /** The branches that have been opened or closed by hand, or to show a tensor. */
  @state() private turned = new Map<string, boolean>();
  @state() private activeId?: string;
  @query('[role="tree"]') private list!: HTMLElement | null;
  @query("input") private search!: HTMLInputElement;

  #revealed?: string;
  #rows: TreeRow[] = [];
  #fault?: string;
  readonly #root = new Memo<Branch>();
  readonly #rowsMemo = new Memo<TreeRow[]>();
  readonly #window = new Windowed(this, ROW_HEIGHT, () => this.list);
  readonly #collections = new Reading(this, () => {
    const { snapshot, view } = this.scope;
    return view.tree === "collection"
      ? { key: [snapshot.tensors], ask: () => snapshot.trial.collections() }
      : undefined;
  });
  readonly #sparklines = new Reading(this, () => {
    const names = this.#window.inSight(this.#rows).flatMap(({ tensor }) => tensor ?? []);
    return sparklinesOf(this.scope, names);
  });

  focusSearch(): void {
    this.search.select();
  }

  #matches(): ListedTensor[] {
    const { snapshot, view } = this.scope;
    this.#fault = undefined;
    try {
      const matches = nameFilter(view.search, view.regex);
      return snapshot.tensors.filter(({ name }) => matches(name));
    } catch (error) {
      this.#fault = messageOf(error);
      return [];
    }
  }

  get #tree(): Branch {
    const { snapshot, view } = this.scope;
    const collections = this.#collections.value;
    return this.#root.get([snapshot.tensors, view.search, view.regex, collections], () => {
      const root = collections ? byCollection(this.#matches(), collections) : byModule(this.#matches());
      return view.search ? ranked(root, nameRank(view.search)) : root;
    });
  }

  override willUpdate(): void {
    const { tensor, view } = this.scope;
    const root = this.#tree;
    const isShown = this.#rows.some((row) => row.id === this.activeId && row.tensor === tensor);
    if (tensor !== undefined && tensor !== this.#revealed && !isShown)
      this.#turn(branchesTo(root, tensor) ?? [], true);
    const isOpen = ({ id }: Branch): boolean =>
      view.search ? this.turned.get(id) !== false : (this.turned.get(id) ?? root.count <= MOST_SHOWN_OPEN);
    this.#rows = this.#rowsMemo.get([root, this.turned], () => rowsOf(root, isOpen));
  }

  override updated(): void {
    const { tensor } = this.scope;
    if (tensor === this.#revealed) return;
    this.#revealed = tensor;
    const active = this.#rows.findIndex((row) => row.id === this.activeId && row.tensor === tensor);
    this.#window.reveal(active >= 0 ? active : this.#rows.findIndex((row) => row.tensor === tensor));
  }

  #turn(ids: string[], isOpen: boolean): void {
    this.turned = new Map([...this.turned, ...ids.map((id) => [id, isOpen] as const)]);
  }

  #activate({ id, tensor, isOpen }: TreeRow): void {
    this.activeId = id;
    if (tensor === undefined) this.#turn([id], !isOpen);
    else this.choose(tensor);
  }

  get #activeIndex(): number {
    const { tensor } = this.scope;
    const active = this.#rows.findIndex(({ id }) => id === this.activeId);
    return active >= 0 ? active : this.#rows.findIndex((row) => row.tensor === tensor);
  }

  #onKey(event: KeyboardEvent): void {
    const at = this.#activeIndex;
    const row = this.#rows[at];
    const isParent = ({ depth }: TreeRow, index: number): boolean => index < at && depth < (row?.depth ?? 0);
    const next =
      event.key === "ArrowLeft" && !row?.isOpen
        ? this.#rows.findLastIndex(isParent)
        : rowAfterKey(event.key, at, this.#rows.length);
    const opens = event.key === "ArrowRight" && row?.isOpen === false;
    if (next !== undefined) {
      this.activeId = this.#rows[next]?.id ?? this.activeId;
      this.#window.reveal(next);
    } else if (row && (opens || ["Enter", " ", "ArrowLeft"].includes(event.key))) this.#activate(row);
    else return;
    event.preventDefault();
  }

  #onSearchKey(event: KeyboardEvent): void {
    const first = this.#rows.find(({ tensor }) => tensor !== undefined);
    if (!(event.target instanceof HTMLInputElement) || !first || !["Enter", "ArrowDown"].includes(event.key))
      return;
    event.preventDefault();
    if (event.key === "Enter") this.#activate(first);
    this.activeId = first.id;
    this.list?.focus();
  }

  #renderRow(row: TreeRow, index: number, active: number, chosen: string | undefined): TemplateResult {
    const { tensor, branch, depth, isOpen } = row;
    const label = labelOf(row, this.scope.snapshot.tensor(row.tensor ?? ""));
    return html`<div
      id="row-${index}"
      role="treeitem"
      class=${index === active ? "active" : ""}
      aria-level=${depth + 1}
      aria-expanded=${branch ? isOpen : nothing}
      aria-selected=${tensor !== undefined && tensor === chosen}
      title=${tensor ?? label}
      .style=${`padding-left: ${10 + INDENT * Math.min(depth, 6)}px`}
      @click=${() => this.#activate(row)}
    >
      ${branch ? icon(isOpen ? "down" : "right") : nothing}
      <span class="grow">${cutName(label)}</span>
      ${branch ? html`<span class="count muted small">${branch.count}</span>` : renderSparkline(this.#sparklines.value?.get(tensor ?? ""))}
    </div>`;
  }

  override render(): TemplateResult {
    const { view, snapshot, tensor } = this.scope;
    const rows = this.#rows;
    const active = this.#activeIndex;
    const [count, all] = [this.#tree.count, snapshot.tensors.length].map(grouped);
    return html`
      <div class="row" @keydown=${(event: KeyboardEvent) => this.#onSearchKey(event)}>
        ${searchField("Search tensors", view.search, (search) => this.adjust({ search }))}
        <button
          aria-label="Regular expression"
          title="Regular expression"
          aria-pressed=${view.regex ?? false}
          @click=${() => this.change({ regex: !view.regex || undefined })}
        >
          <code>.*</code>
        </button>
      </div>
      <div class="row small">
        ${snapshot.traits.hasCollections ? choices("Group by", ["module", "collection"] as const, view.tree ?? "module", (tree) => this.change({ tree })) : nothing}
        <span class="grow"></span
        ><span class="muted" role="status">${view.search ? `${count} of ${all}` : all}</span>
      </div>
      ${rows.length === 0 ? html`<p class="empty" role=${this.#fault ? "alert" : nothing}>${this.#fault ?? "No name matches. Try fewer words."}</p>` : nothing}
      <div
        role="tree"
        aria-label="Tensors"
        tabindex="0"
        ?hidden=${rows.length === 0}
        aria-activedescendant=${this.#window.inSight(rows).some((row) => row === rows[active]) ? `row-${active}` : nothing}
        @keydown=${(event: KeyboardEvent) => this.#onKey(event)}
      >
        ${this.#window.render(rows, (row, index) => this.#renderRow(row, index, active, tensor))}
      </div>
    `;
  }
}
