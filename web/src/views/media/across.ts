// A tag's images or text in several runs, side by side.
import { html, nothing, type TemplateResult } from "lit";
import { property, state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import type { Scope } from "../../state/scope.js";
import { pageOf, renderPager } from "../../ui/pager.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { renderMedia, type Origin } from "./media.js";

/** Each is held open, and the library keeps few more than this. */
const RUNS_AT_A_TIME = 6;

export interface MediaMember {
  name: string;
  open(): Promise<Omit<Origin, "name">>;
}

@element("trs-member-media")
export class MemberMedia extends Part {
  @property() tensor = "";
  @property({ attribute: false }) member!: MediaMember;

  readonly #opening = new Reading(this, () => ({
    key: [this.member.name, this.scope.worker, this.scope.library.revision],
    ask: () => this.member.open(),
  }));

  override render(): TemplateResult {
    const { scope, tensor, member } = this;
    const { value: opened, isPending } = this.#opening;
    const cards = opened?.snapshot.tensor(tensor)
      ? renderMedia(scope, tensor, { ...opened, name: member.name })
      : [];
    const absent = html`<section class="card stack" role="group" aria-label=${member.name}>
      <h3>${member.name}</h3>
      ${this.#opening.renderError()}${opened ? html`<p class="muted">It has no ${tensor} here.</p>` : nothing}
    </section>`;
    return html`<div class="stack" aria-busy=${isPending}>${cards.length > 0 ? cards : absent}</div>`;
  }
}

@element("trs-media-across")
export class MediaAcross extends Part {
  @property() tensor = "";
  @property({ attribute: false }) members: readonly MediaMember[] = [];
  @state() private page = 0;

  override render(): TemplateResult {
    const { scope, tensor, members } = this;
    const page = pageOf(this.page, RUNS_AT_A_TIME, members.length);
    const tile = (member: MediaMember): TemplateResult =>
      html`<trs-member-media .scope=${scope} .tensor=${tensor} .member=${member}></trs-member-media>`;
    return html`<div class="stack" .style=${"--media-height: 260px"}>
      <div class="row">
        <h2 class="grow">${tensor}</h2>
        ${renderPager("Runs", page, (to) => (this.page = to))}
      </div>
      ${members.length === 0 ? html`<p class="card empty">None is ticked.</p>` : nothing}
      <div class="tiles">${repeat(members.slice(page.start, page.stop), ({ name }) => name, tile)}</div>
    </div>`;
  }
}

export function renderMediaAcross(
  scope: Scope,
  tensor: string,
  members: readonly MediaMember[],
): TemplateResult {
  return html`<trs-media-across .scope=${scope} .tensor=${tensor} .members=${members}></trs-media-across>`;
}
