// Bundles src/ into the folder given, or else into the Python package beside it.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "python/maestro_queues_designer/static";
if (!process.argv[2]) rmSync(outdir, { recursive: true, force: true });

const { metafile } = await build({
  entryPoints: ["src/main.tsx", "src/index.html", "src/logo.svg", "src/styles/main.css", "src/styles/dmn.css"],
  entryNames: "[name]",
  outdir,
  bundle: true,
  splitting: true,
  format: "esm",
  minify: true,
  metafile: true,
  logLevel: "error",
  loader: { ".html": "copy", ".svg": "copy" },
  // Each font is embedded, and also named in formats that only old browsers ask for.
  external: ["../font/*"],
});

// The bundle holds other people's code, whose licences must travel with it.
const folders = Object.keys(metafile.inputs).map((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0]);
const notices = [...new Set(folders)]
  .filter((folder) => folder && existsSync(folder))
  .sort()
  .map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    return `${name} ${version}\n\n${file ? readFileSync(`${folder}/${file}`, "utf8") : license}`;
  });
writeFileSync(`${outdir}/licences.txt`, notices.join("\n\n--------\n\n"));
