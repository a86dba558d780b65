/** The script is a classic one, since a page from file:// cannot start a module as a worker. */
export function startScript(script: string | Blob): Worker {
  if (typeof script === "string") return new Worker(script, { name: "trialscope" });
  const address = URL.createObjectURL(script);
  const worker = startScript(address);
  for (const sign of ["message", "error"])
    worker.addEventListener(sign, () => URL.revokeObjectURL(address), { once: true });
  return worker;
}
