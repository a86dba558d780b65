/** Those that the static page's address names. */
export const addressedSources = (): string[] =>
  new URLSearchParams(location.search).getAll("trial").filter(Boolean);
