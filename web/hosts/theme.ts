// Keeps the viewer's theme that of the page around it.

/** `isDark` gives no boolean for a page that does not say, which leaves the choice to the system. */
export function followTheme(
  viewer: HTMLElement,
  body: HTMLElement,
  isDark: (body: HTMLElement) => unknown,
  signal?: AbortSignal,
): void {
  const follow = (): void => {
    const dark = isDark(body);
    if (typeof dark === "boolean") viewer.setAttribute("theme", dark ? "dark" : "light");
  };
  const observer = new MutationObserver(follow);
  observer.observe(body, { attributes: true });
  signal?.addEventListener("abort", () => observer.disconnect());
  follow();
}
