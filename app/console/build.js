// Bundles src/ into static/, which is committed so that installing needs no Node.js.
// With --check it writes nothing, and fails if static/ is out of date.

import { globSync, readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const { outputFiles, metafile } = buildSync({
  entryPoints: { console: "src/main.tsx", style: "src/style.css" },
  outdir: "static",
  // The charts' library is loaded on first need, and seldom changes.
  splitting: true,
  chunkNames: "[name]",
  bundle: true,
  minify: true,
  format: "esm",
  legalComments: "none",
  metafile: true,
  write: false,
});
const libraries = Object.keys(metafile.inputs).flatMap(
  (x) => x.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const licenses = [...new Set(libraries)].sort().map((folder) => {
  const text = readFileSync(globSync(`${folder}/LICENSE*`)[0], "utf8");
  return `## ${folder.replace("node_modules/", "")}\n\n${text}`;
});

for (const { path, text } of [...outputFiles, { path: "static/LICENSES.txt", text: licenses.join("\n") }]) {
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (readFileSync(path, "utf8") !== text)
    throw new Error(`${path} is out of date. Run \`make console\`.`);
}
