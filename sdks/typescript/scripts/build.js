// Compiles the SDK into dist/. Every build of a host runs this, so it does nothing when dist/ is
// current, and takes turns when two run at once.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { setTimeout } from "node:timers/promises";

const LOCK = ".build-lock";
const UNFINISHED_INSTALL = ".build-installing";
const STAMP = "dist/.inputs";

function readJson(file) {
  return JSON.parse(fs.readFileSync(file, "utf8"));
}

/** When this folder is inside the project that uses it, npm puts our dependencies in that project. */
function findPackage(name) {
  const parents = createRequire(import.meta.url).resolve.paths(name);
  const folders = parents.map((parent) => path.join(parent, name));
  return folders.find((folder) => fs.existsSync(path.join(folder, "package.json")));
}

function install() {
  const { dependencies, devDependencies } = readJson("package.json");
  const { packages } = readJson("package-lock.json");
  const current = Object.keys({ ...dependencies, ...devDependencies }).every((name) => {
    const folder = findPackage(name);
    return folder && readJson(path.join(folder, "package.json")).version === packages[`node_modules/${name}`].version;
  });
  if (current && !fs.existsSync(UNFINISHED_INSTALL)) return;
  // An npm that started this script passes on settings that are about another project.
  const foreign = /^npm_config_(local_prefix|prefix|global|package_lock|omit|install_links)$/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !foreign.test(name)));
  const flags = ["--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
  fs.writeFileSync(UNFINISHED_INSTALL, "");
  execFileSync("npm", ["ci", ...flags], { env, stdio: "inherit" });
  fs.rmSync(UNFINISHED_INSTALL);
}

function compile() {
  const sources = fs.readdirSync("src", { recursive: true }).filter((name) => name.endsWith(".ts"));
  const inputs = ["package-lock.json", "tsconfig.json", ...sources.sort().map((name) => path.join("src", name))];
  const hash = createHash("sha256");
  for (const file of inputs) hash.update(file).update(fs.readFileSync(file));
  const digest = hash.digest("hex");
  if (fs.existsSync(STAMP) && fs.readFileSync(STAMP, "utf8") === digest) return;
  fs.rmSync(STAMP, { force: true });
  execFileSync(process.execPath, [path.join(findPackage("typescript"), "bin", "tsc")], { stdio: "inherit" });
  fs.writeFileSync(STAMP, digest);
}

function holderHasDied() {
  try {
    process.kill(Number(fs.readlinkSync(LOCK)), 0);
    return false;
  } catch (error) {
    return error.code === "ESRCH";
  }
}

async function lock() {
  for (;;) {
    try {
      // A symbolic link is made together with its content, so the lock always names its holder.
      return fs.symlinkSync(String(process.pid), LOCK);
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
    if (holderHasDied()) fs.rmSync(LOCK, { force: true });
    else await setTimeout(100);
  }
}

process.chdir(path.dirname(import.meta.dirname));
try {
  await lock();
  process.on("exit", () => fs.rmSync(LOCK, { force: true }));
  install();
  compile();
} catch (error) {
  console.error(`Cannot build the TypeScript SDK in ${process.cwd()}: ${error.message}`);
  process.exitCode = 1;
}
