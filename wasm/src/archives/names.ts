// Apart from the readers of archives, so that a page can tell one by its name without loading them.
const ARCHIVE_SUFFIX = /\.(zip|tar|tgz|tar\.gz)$/i;

export const hasArchiveName = (name: string): boolean => ARCHIVE_SUFFIX.test(name);
