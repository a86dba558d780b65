// Finds every name that a program could reach.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { CLI, json, output } from "../support/cli.js";
import { built, ROOT, unpack } from "../support/files.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const run = (command, ...args) => execFileSync(command, args, { encoding: "utf8" });
const found = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const squeezed = (text) =>
  text
    .replace(/\/\*.*?\*\//gs, "")
    .replace(/\s+/g, " ")
    .trim();

function* cNames() {
  yield* found(run("nm", "-D", "--defined-only", built("lib/libtrialscope.so")), /(\S+)$/gm).map(
    (name) => `symbol ${name}`,
  );
  const header = read("native/include/trialscope.h").replace(/\/\*.*?\*\//gs, "");
  yield* found(header, /^#define (TRS_(?!API|VERSION)\w+(?: \w+_C\(.*\))?)/gm);
  yield* found(header, /^TRS_API ([^;]+);/gm).map(squeezed);
  for (const [, kind, body, name] of header.matchAll(/typedef (enum|struct) \{(.*?)\} (\w+);/gs)) {
    const members = body.split(/[,;]/).map(squeezed).filter(Boolean);
    yield* members.map((member, at) => `${name} ${kind === "struct" ? `${at}: ` : ""}${member}`);
  }
}

function* typeScriptNames() {
  const { exports } = JSON.parse(read("package.json"));
  const entries = Object.entries(exports).flatMap(([path, to]) =>
    (to.node ? Object.entries(to) : [["", to]]).map(([where, { types }]) => [
      `trialscope${path.slice(1)}${where === "default" ? " (browser)" : ""}`,
      types,
    ]),
  );
  const program = ts.createProgram(
    entries.flatMap(([, types]) => (types ? join(ROOT, types) : [])),
    { noLib: true, types: [] },
  );
  const checker = program.getTypeChecker();
  const listed = new Set();
  for (const [entry, types] of entries) {
    yield entry;
    const file = types && checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, types)));
    for (const exported of file ? checker.getExportsOfModule(file) : []) {
      const [declaration] = (
        exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported
      ).declarations;
      const [head, members] = declaration.members
        ? [declaration.getText().split("{")[0], declaration.members]
        : [declaration.getText(), []];
      if (!listed.has(declaration)) {
        yield `${entry}: ${squeezed(head).replace(/^export (declare )?/, "")}`;
        yield* members.map((member) => `${entry}: ${exported.name}.${squeezed(member.getText())}`);
      }
      listed.add(declaration);
    }
  }
}

function* flagsOf(helpOf) {
  for (const command of found(helpOf(), /^ {2}([a-z]+) /gm).filter((each) => each !== "help")) {
    const flags = found(helpOf(command), /(?:^ {2}|, )(--?[a-z][\w-]*)/gm).filter(
      (flag) => !/^(-h|--help)$/.test(flag),
    );
    yield* ["", ...flags].map((flag) => `${command} ${flag}`.trim());
  }
}

function* ruleNames() {
  const rules = json("rules");
  for (const { name, parameters } of rules) {
    yield name;
    for (const key of Object.keys(parameters))
      yield `${rules.every((rule) => key in rule.parameters) ? "any rule" : name}:${key}`;
  }
}

function* pageNames() {
  const between = (path, pattern) => pattern.exec(read(path))[1];
  for (const element of ["public-element", "chart", "findings", "viewer"]) {
    const source = read(`web/src/elements/${element}.ts`);
    const [name = "each element"] = found(source, /@element\("(.*?)"\)/g);
    yield* ["", ...found(source, /@property\((?!\{ attribute: false).*?\) (\w+)/g)].map((attribute) =>
      `<${name}> ${attribute}`.trim(),
    );
  }
  yield* found(read("web/src/elements/types.ts"), /"(.*?)": CustomEvent/g).map((name) => `event ${name}`);
  yield* found(between("web/src/state/view-state.ts", /const FIELDS = \{(.*?)\n\}/s), /^ {2}(\w+):/gm).map(
    (name) => `#${name}=`,
  );
  yield* found(between("web/src/ui/theme.ts", /const COLOURS = \{(.*?)\n\}/s), /^ {2}"?([\w-]+)"?:/gm).map(
    (name) => `--trialscope-${name}`,
  );
  yield* found(read("web/src/ui/theme.ts"), /var\((--trialscope-\w+),/g);
}

/** The address that a server prints, and those of these paths that it answers. */
async function routesOfView() {
  const server = spawn(CLI, ["view", unpack("dtypes"), "--port", "0"]);
  let printed = "";
  while (!/http:\S+\n/.test(printed)) printed += await once(server.stdout, "data");
  const { origin, pathname, search } = new URL(/http:\S+/.exec(printed)[0]);
  const paths = ["/index.html", "/elements.js", "/trials/dtypes/", "/trials/dtypes/training_job_end.ts"];
  const statuses = await Promise.all(paths.map(async (path) => (await fetch(origin + path)).status));
  server.kill();
  return [pathname + search, ...paths.filter((_, at) => statuses[at] === 200)].map(
    (path) => `view ${path.replace("dtypes", "NAME").replace(/training_job_end.ts/, "FILE")}`,
  );
}

const SECTIONS = {
  c: cNames(),
  js: typeScriptNames(),
  python: run(
    built("pytest/bin/python"),
    join(ROOT, "tests/surface/python_names.py"),
    join(ROOT, "native/python"),
  )
    .trim()
    .split("\n"),
  command: flagsOf((...command) => output(...command, "--help")),
  variable: found(
    run(
      "grep",
      "-rhoI",
      "--include=*.py",
      "--include=*.ts",
      '"TRIALSCOPE_[A-Z_]*"',
      join(ROOT, "native"),
      join(ROOT, "wasm"),
    ),
    /"(.*)"/g,
  ),
  export: output("export", unpack("dtypes"), "-o", "-").split("\r\n")[0].split(","),
  rule: ruleNames(),
  page: pageNames(),
  route: [
    ...(await routesOfView()),
    ...found(read("native/python/trialscope/_tensorboard_plugin.py"), /^_ROUTE = "(.*)"/gm).map(
      (path) => `tensorboard ${path}/`,
    ),
  ],
};

/** Each is a line such as "python: trialscope.watch(model, out_dir)". */
export const reachable = Object.entries(SECTIONS).flatMap(([section, names]) =>
  [...new Set(names)].sort().map((name) => `${section}: ${name}`),
);
