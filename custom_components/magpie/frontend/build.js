// Bundles the cards. With --check it writes nothing, and fails unless dist/ is up to date.
import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const BUNDLE = "dist/magpie.js";
const MAX_GZIPPED = 100_000;
const NOTICE =
  "/*! Magpie's cards (MIT). Includes Lit (BSD-3-Clause, Google LLC), uPlot (MIT, Leon Sorokin)" +
  " and Material Design Icons (Apache-2.0, Pictogrammers). */";

const { selector } = JSON.parse(readFileSync("../translations/en.json", "utf8"));

const { outputFiles } = await build({
  entryPoints: ["src/main.ts"],
  banner: { js: NOTICE },
  bundle: true,
  define: { CAUSE_WORDS: JSON.stringify(selector.cause.options) },
  format: "esm",
  loader: { ".css": "text" },
  minify: true,
  target: "es2022",
  write: false,
});
const { text } = outputFiles[0];
const size = gzipSync(text).length;

function fail(message) {
  console.error(message);
  process.exit(1);
}

if (size > MAX_GZIPPED) fail(`${BUNDLE} is ${size} bytes gzipped. The limit is ${MAX_GZIPPED}.`);
if (!process.argv.includes("--check")) writeFileSync(BUNDLE, text);
if (readFileSync(BUNDLE, "utf8") !== text) fail(`${BUNDLE} is out of date. Run: npm run build`);
console.log(`${BUNDLE} matches its source and is ${size} bytes gzipped.`);
