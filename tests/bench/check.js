// Times opening a trial and checking it, or else inflating its whole digest: check.js check|inflate FOLDER
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inflateSync } from "node:zlib";
import { openTrial } from "trialscope";
import { report } from "./report.js";

const [work, folder] = process.argv.slice(2);
const HEADER_SIZE = 12;
const FOOTER_SIZE = 4;

/** A record holds a Packed, in which the zlib stream is the only field of bytes. */
function streamIn(record) {
  let at = 0;
  const skipNumber = () => {
    while (record[at++] & 0x80);
  };
  for (; (record[at++] & 7) !== 2;) skipNumber();
  skipNumber();
  return record.subarray(at);
}

function inflateAll() {
  const worker = join(folder, "digest/workers/worker_0");
  for (const name of readdirSync(worker).filter((each) => each.endsWith(".segment"))) {
    const bytes = readFileSync(join(worker, name));
    for (let at = 0; at < bytes.length;) {
      const end = at + HEADER_SIZE + Number(bytes.readBigUInt64LE(at));
      inflateSync(streamIn(bytes.subarray(at + HEADER_SIZE, end)), { chunkSize: 1 << 17 });
      at = end + FOOTER_SIZE;
    }
  }
}

const start = performance.now();
if (work === "inflate") inflateAll();
else await (await openTrial(folder)).check();
report((performance.now() - start) / 1000);
