import { counted } from "../src/text.js";
import type { Verdict } from "../src/types.js";
import { printable, writeJson, writeLines } from "./output.js";
import { ProgressBar, withProgress } from "./progress.js";
import { withTrial, type TrialOptions } from "./with-trial.js";

const EXIT_DAMAGE = 1;

function describe({ ok, records, digestSteps, problems }: Verdict): string[] {
  const { sound, unchecked, damaged } = records;
  return [
    ...problems.map(({ message }) => printable(message)),
    ...(ok ? [] : [""]),
    `${ok ? "No damage found" : counted(problems.length, "problem")}. Stored records: ${sound} sound, ${unchecked} with no checksum, ${damaged} damaged. Digest: ${counted(digestSteps, "step")}.`,
    ...(unchecked > 0
      ? [
          'Without a checksum, a changed element cannot be noticed. "trialscope index" records checksums from now on.',
        ]
      : []),
  ];
}

export async function verify(location: string, options: TrialOptions): Promise<void> {
  const verdict = await withTrial(location, options, (trial) =>
    withProgress(new ProgressBar("Verifying"), (onProgress) => trial.verify({ onProgress })),
  );
  if (!verdict.ok) process.exitCode = EXIT_DAMAGE;
  await (options.json ? writeJson(verdict) : writeLines(describe(verdict)));
}
