// Seeded loss curves of several lengths, each checked as a TensorBoard log. Prints how many draw a warning.
import { openTrial } from "trialscope";
import { FAULTY, HEALTHY, logOf, seededCurve } from "../support/loss-curves.js";

const LENGTHS = [5, 10, 30, 100, 400];
const SEEDS = 50;

async function countWarned(shape, length) {
  let count = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const trial = await openTrial(logOf(seededCurve(shape, length, 1000 * length + seed)));
    count += (await trial.check({ strict: true })).status === 1;
    await trial.close();
  }
  return count;
}

const printRow = (cells) => console.log(`| ${cells.join(" | ")} |`);

printRow([`Of ${SEEDS} curves`, ...LENGTHS.map((length) => `${length} points`)]);
printRow(["---", ...LENGTHS.map(() => "---")]);
for (const [kind, shapes] of Object.entries({ Faulty: FAULTY, Healthy: HEALTHY })) {
  for (const [name, shape] of Object.entries(shapes)) {
    const counts = [];
    for (const length of LENGTHS) counts.push(await countWarned(shape, length));
    printRow([`${kind}: ${name}`, ...counts]);
  }
}
