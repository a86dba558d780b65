// The run under the pointer, which the table and the parallel coordinates both mark.
export interface Pointing {
  name?: string;
  /** It was clicked, so its row should come into sight. */
  isPicked?: boolean;
}

export function point(from: Element, detail: Pointing): void {
  from.dispatchEvent(new CustomEvent<Pointing>("trs-point", { detail, bubbles: true }));
}
