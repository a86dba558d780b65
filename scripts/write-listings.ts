// Gives each folder of a trial an index.html, so that the site's samples open on hosts that list nothing.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { renderListing } from "../wasm/src/sources/listing.js";
import { listFolder } from "../wasm/src/sources/path.js";

async function writeListings(folder: string, levelsBelow: number): Promise<void> {
  const names = await listFolder(folder);
  await writeFile(join(folder, "index.html"), renderListing(names));
  if (levelsBelow === 0) return;
  for (const name of names.filter((each) => each.endsWith("/"))) {
    // A step's own folder is listed only when its index is missing.
    await writeListings(join(folder, name), name === "events/" ? 0 : levelsBelow - 1);
  }
}

for (const trial of process.argv.slice(2)) await writeListings(trial, Infinity);
