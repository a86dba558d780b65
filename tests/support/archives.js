// Archives as other programs make them.
import { execFileSync } from "node:child_process";
import { basename, dirname, join } from "node:path";
import { newFolder } from "./files.js";

// Python's zipfile, bent to write what each program does. With no seeking, sizes follow the data, as Finder has them.
const WRITE_ZIP = `
import io, pathlib, sys, zipfile
folder, output, style = pathlib.Path(sys.argv[1]), sys.argv[2], sys.argv[3]
class Pipe(io.FileIO):
    def seek(self, *_): raise OSError
if style == "zip64": zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 2
method = {"stored": zipfile.ZIP_STORED, "bzip2": zipfile.ZIP_BZIP2}.get(style, zipfile.ZIP_DEFLATED)
with (Pipe if style == "finder" else io.FileIO)(output, "w") as file, zipfile.ZipFile(file, "w", method, strict_timestamps=False) as out:
    for path in sorted(folder.rglob("*")):
        name = str(path.relative_to(folder if style == "flat" else folder.parent))
        if style == "powershell":
            if path.is_file(): out.write(path, name.replace("/", "\\\\"))
        else: out.write(path, name)
        if style == "finder": out.writestr(f"__MACOSX/{pathlib.Path(name).parent}/._{path.name}", "resource fork")
    if style == "finder": out.writestr(f"{folder.name}/.DS_Store", "")
    if style == "flat": out.comment = b"a comment"
`;

export function zipOf(folder, style = "plain", output = join(newFolder(), "run.zip")) {
  execFileSync("python3", ["-c", WRITE_ZIP, folder, output, style]);
  return output;
}

/** The name says whether it is compressed. */
export function tarOf(folder, name = "run.tar.gz", ...options) {
  const output = join(newFolder(), name);
  execFileSync("tar", ["-caf", output, ...options, "-C", dirname(folder), `./${basename(folder)}`]);
  return output;
}
