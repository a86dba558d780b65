// The project's paths, temporary folders, and the corpus.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

// Every test imports this file. None may reach Amazon, or look for credentials at a cloud's metadata address.
Object.assign(process.env, { AWS_EC2_METADATA_DISABLED: "true", AWS_ENDPOINT_URL: "http://127.0.0.1:1" });

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const built = (path) => join(ROOT, "build", path);

const scratch = mkdtempSync(join(tmpdir(), "trialscope-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Removed when the test process exits. */
export const newFolder = () => mkdtempSync(join(scratch, "t"));

// Every case that a test names is a fixture. Any further ones that lie beside the checkout are read too.
const CORPUS_FOLDERS = [join(ROOT, "../shared/corpus/smdebug"), join(ROOT, "tests/fixtures")].filter(
  existsSync,
);
const folderOf = (name) => CORPUS_FOLDERS.find((folder) => existsSync(join(folder, `${name}.tar.gz`)));

export const CORPUS = [
  ...new Set(
    CORPUS_FOLDERS.flatMap((folder) => readdirSync(folder)).flatMap(
      (file) => /^(?!golden)(.*)\.tar\.gz$/.exec(file)?.[1] ?? [],
    ),
  ),
];

/** A fresh copy of a case, to change at will. Gives the trial's folder. */
export function unpack(name, parent = newFolder()) {
  execFileSync("tar", ["-xzf", join(folderOf(name), `${name}.tar.gz`), "-C", parent]);
  return join(parent, name);
}

/** A copy of a trial, with the files that `filter` accepts. */
export function copyOf(folder, filter) {
  const copy = newFolder();
  cpSync(folder, copy, { recursive: true, filter });
  return copy;
}

export function expectedOf(name) {
  return JSON.parse(readFileSync(join(folderOf(name), `${name}.expected.json`), "utf8"));
}

const padded = (step) => String(step).padStart(12, "0");
export const eventsPath = (step, worker = "worker_0") =>
  `events/${padded(step)}/${padded(step)}_${worker}.tfevents`;
export const indexPath = (step, worker = "worker_0") => `index/000000000/${padded(step)}_${worker}.json`;
export const COLLECTIONS_PATH = "collections/000000000/worker_0_collections.json";
