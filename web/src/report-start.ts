// Unpacks and runs packed-report.ts, which would otherwise take much of a small report's room.
import { unpackText } from "../../wasm/src/bytes.js";

/** Gzipped, in base64. scripts/bundle.js fills it in. */
declare const INLINE_VIEWER: string;

const script = document.createElement("script");
script.type = "module";
script.textContent = new TextDecoder().decode(await unpackText(INLINE_VIEWER));
document.head.append(script);
