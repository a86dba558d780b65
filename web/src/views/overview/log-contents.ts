// What the first screen has of a TensorBoard log besides its curves.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import { counted } from "../../../../wasm/src/text.js";
import { controls } from "../../ui/controls.js";
import { shown } from "../../ui/format.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { renderMedia } from "../media/media.js";
import "../tensors/distribution-map.js";
import { mappedTensors } from "./health.js";

const TAGS_AT_A_TIME = 6;

type Pair = [name: string, value: string | number | boolean];

@element("trs-log-contents")
export class LogContents extends Part {
  static override styles = [
    controls,
    css`
      :host {
        display: contents;
        --media-height: 260px;
      }
      .pairs {
        max-height: 260px;
      }
      .pairs :is(th, td) {
        white-space: normal;
        overflow-wrap: anywhere;
      }
    `,
  ];

  /** Scalars that have one point, which a chart would make nothing of. */
  @property({ attribute: false }) singles: readonly string[] = [];
  @property({ attribute: false }) waitsFor?: Promise<void>;
  /** By heading. */
  @state() private counts: Record<string, number | undefined> = {};

  readonly #pairs = new Reading(this, () => {
    const { snapshot, worker } = this.scope;
    const ask = async (signal: AbortSignal): Promise<Record<string, Pair[]>> => {
      const values = this.singles.map(async (name) => {
        const all = await snapshot.seriesByMode(name, worker, signal);
        return all.map(({ mode, value }): Pair => [
          all.length > 1 ? `${name}, ${mode}` : name,
          value?.[0] ?? NaN,
        ]);
      });
      return {
        "Single values": (await Promise.all(values)).flat(),
        Hyperparameters: Object.entries(await snapshot.trial.hyperparameters()),
      };
    };
    return { key: [snapshot, worker, this.singles.join("\0")], ask };
  });

  #renderSection(heading: string, noun: string, all: string[], tile: (name: string) => unknown): unknown {
    const names = all.filter((name) => this.scope.shows(name));
    const count = this.counts[heading] ?? TAGS_AT_A_TIME;
    const showMore = (): unknown => (this.counts = { ...this.counts, [heading]: count + 2 * TAGS_AT_A_TIME });
    if (names.length === 0) return nothing;
    return html`<h2>${heading}</h2>
      <div class="tiles">${repeat(names.slice(0, count), (name) => name, tile)}</div>
      ${names.length > count ? html`<button @click=${showMore}>Show more of the ${counted(names.length - count, `other ${noun}`)}</button>` : nothing}`;
  }

  override render(): TemplateResult {
    const { scope } = this;
    const { tensors } = scope.snapshot;
    const namesOf = (wanted: string): string[] =>
      tensors.flatMap(({ name, kind }) => (kind === wanted ? name : []));
    const distribution = (name: string): TemplateResult =>
      html`<trs-distribution-map
        .scope=${scope}
        .tensor=${name}
        .heading=${name}
        .waitsFor=${this.waitsFor}
      ></trs-distribution-map>`;
    const tables = Object.entries(this.#pairs.value ?? {}).filter(([, pairs]) => pairs.length > 0);
    return html`
      <div class="tiles" ?hidden=${tables.length === 0} aria-busy=${this.#pairs.isPending}>
        ${tables.map(([heading, pairs]) => renderPairs(heading, pairs))}
      </div>
      ${this.#pairs.renderError()}
      ${this.#renderSection(
        "Histograms",
        "histogram",
        mappedTensors(tensors).map(({ name }) => name),
        distribution,
      )}
      ${this.#renderSection("Images", "image", namesOf("image"), (name) => renderMedia(scope, name))}
      ${this.#renderSection("Text", "text", namesOf("text"), (name) => renderMedia(scope, name))}
    `;
  }
}

function renderPairs(heading: string, pairs: Pair[]): TemplateResult {
  const row = ([name, value]: Pair): TemplateResult =>
    html`<tr>
      <th scope="row" class="muted">${name}</th>
      <td>${typeof value === "number" ? shown(value, 6) : value}</td>
    </tr>`;
  return html`<section class="card" role="group" aria-label=${heading}>
    <h3>${heading}</h3>
    <div class="pairs scrolls" tabindex="0">
      <table>
        ${pairs.map(row)}
      </table>
    </div>
  </section>`;
}
