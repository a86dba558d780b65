// A long list of equally high rows, of which only those in sight are in the document.
import { html, type ReactiveController, type ReactiveElement, type TemplateResult } from "lit";

const SPARE_ROWS = 6;

export class Windowed implements ReactiveController {
  readonly #observer = new ResizeObserver(() => this.#measure());
  #observed?: HTMLElement;
  #first = 0;
  #end = 40;
  /** What is in sight sideways, in pixels. */
  across = { from: 0, to: innerWidth };

  /** `scroller` finds the element that scrolls, which must hold only what `render` gives. */
  constructor(
    private readonly host: ReactiveElement,
    private readonly rowHeight: number,
    private readonly scroller: () => HTMLElement | null,
  ) {
    host.addController(this);
  }

  /** The index of the first row of `inSight`. */
  get first(): number {
    return this.#first;
  }

  inSight<T>(rows: readonly T[]): readonly T[] {
    return rows.slice(this.#first, this.#end);
  }

  render<T>(rows: readonly T[], renderRow: (row: T, index: number) => unknown): TemplateResult {
    const style = `height: ${rows.length * this.rowHeight}px; padding-top: ${Math.min(this.#first, rows.length) * this.rowHeight}px`;
    return html`<div role="presentation" .style=${style}>
      ${this.inSight(rows).map((row, at) => renderRow(row, this.#first + at))}
    </div>`;
  }

  /** A row that is far out of sight is brought to the middle. */
  reveal(index: number): void {
    const scroller = this.scroller();
    if (!scroller || index < 0) return;
    const { scrollTop, clientHeight } = scroller;
    const top = index * this.rowHeight;
    const nearest = Math.min(top, Math.max(scrollTop, top + this.rowHeight - clientHeight));
    scroller.scrollTop =
      Math.abs(nearest - scrollTop) > 2 * this.rowHeight ? top - clientHeight / 2 : nearest;
  }

  hostUpdated(): void {
    const scroller = this.host.isConnected ? this.scroller() : null;
    if (!scroller || scroller === this.#observed) return;
    this.#observed = scroller;
    this.#observer.observe(scroller);
    scroller.onscroll = () => this.#measure();
  }

  hostDisconnected(): void {
    this.#observer.disconnect();
    this.#observed = undefined;
  }

  #measure(): void {
    const { scrollTop = 0, clientHeight = 0, scrollLeft = 0, clientWidth = 0 } = this.#observed ?? {};
    this.across = { from: scrollLeft, to: scrollLeft + clientWidth };
    this.#first = Math.max(0, Math.floor(scrollTop / this.rowHeight) - SPARE_ROWS);
    this.#end = Math.ceil((scrollTop + clientHeight) / this.rowHeight) + SPARE_ROWS;
    this.host.requestUpdate();
  }
}
