/** Each folder's names, as a source lists them, from the paths of files. */
export function foldersOf(paths: Iterable<string>): (folder: string) => string[] | null {
  const folders = new Map([["", new Set<string>()]]);
  for (const path of paths) {
    let folder = "";
    for (const name of path.split(/(?<=\/)/)) {
      folders.set(folder, (folders.get(folder) ?? new Set<string>()).add(name));
      folder += name;
    }
  }
  return (folder) => {
    const names = folders.get(folder);
    return names ? [...names] : null;
  };
}
