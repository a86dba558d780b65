// The licences of what a bundle holds, gathered from the sources that it was built from.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const DEBIAN_EMSCRIPTEN = "/usr/share/doc/emscripten/copyright";
const read = (file) => readFileSync(file, "utf8");

function ofPackage(folder) {
  const { name, version } = JSON.parse(read(join(folder, "package.json")));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  if (!file) throw new Error(`${folder} is bundled, and has no licence file.`);
  return [`${name} ${version}`, read(join(folder, file))];
}

const openingComment = (file) => /\/\*(.*?)\*\//s.exec(read(file))[1];

function ofEmscripten() {
  const compiler = process.env.EMCC ?? "emcc";
  const config = compiler.includes("/") ? join(dirname(compiler), "em-config") : "em-config";
  const root = execFileSync(config, ["EMSCRIPTEN_ROOT"], { encoding: "utf8" }).trim();
  // Debian folds the licence into a file that also covers all of Emscripten's tests.
  const own = existsSync(join(root, "LICENSE"))
    ? read(join(root, "LICENSE"))
    : [/^Files:\s+\*$/m, /^License: Expat\n \S/]
        .map((sign) =>
          read(DEBIAN_EMSCRIPTEN)
            .split("\n\n")
            .find((paragraph) => sign.test(paragraph))
            .trim(),
        )
        .join("\n\n");
  return [
    ["Emscripten", own],
    ["musl, as Emscripten's C library", read(join(root, "system/lib/libc/musl/COPYRIGHT"))],
  ];
}

/** `metafiles` are esbuild's. What trialscope.wasm holds is always included. */
export function licensesOf(metafiles) {
  const inputs = metafiles.flatMap(({ inputs }) => Object.keys(inputs));
  const packages = new Set(
    inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  return [
    ...[...packages].sort().map(ofPackage),
    ["cJSON", openingComment("build/vendor/cJSON.h")],
    ["libyaml", read("build/vendor/yaml/License")],
    ["protobuf-c", openingComment("build/vendor/protobuf-c/protobuf-c.h")],
    ["zlib", openingComment("build/vendor/zlib.h")],
    ...ofEmscripten(),
  ]
    .map(([name, text]) => `==== ${name} ====\n\n${text.trim()}\n`)
    .join("\n");
}
