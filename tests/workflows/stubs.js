// Stands in for the actions of GitHub and Google, which no package registry has. Each stub records what it did.
// The stubs that STUBS_THAT_FAIL names end in an error.

const { execFileSync } = require("child_process");
const { createHash, randomBytes } = require("crypto");
const fs = require("fs");
const path = require("path");

const env = process.env;
const input = (name) => (env[`INPUT_${name.toUpperCase()}`] ?? "").trim();
const lines = (name) => input(name).split("\n").filter(Boolean);
const setOutput = (name, value) => fs.appendFileSync(env.GITHUB_OUTPUT, `${name}=${value}\n`);
const record = (step, facts) => fs.appendFileSync(env.STUBS_LOG, `${JSON.stringify({ step, ...facts })}\n`);

function failIfAsked(step) {
  if (env.STUBS_THAT_FAIL.split(",").includes(step)) throw new Error(`${step} failed`);
}

function git(...args) {
  execFileSync("git", args, { cwd: env.GITHUB_WORKSPACE });
}

// One commit, and no credentials left behind, as with `persist-credentials: false`.
exports.checkout = () => {
  const login = Buffer.from(`x-access-token:${env.STUBS_GIT_TOKEN}`).toString("base64");
  git("init", "--quiet");
  git("remote", "add", "origin", `${env.GITHUB_SERVER_URL}/${env.GITHUB_REPOSITORY}`);
  git("-c", `http.extraheader=Authorization: Basic ${login}`, "fetch", "--quiet", "--depth=1", "origin", env.GITHUB_SHA);
  git("checkout", "--quiet", "FETCH_HEAD");
};

exports.setupPython = () => {
  record("setup-python", { version: input("python-version") });
  setOutput("python-path", env.STUBS_PYTHON);
};

// act's cache server matches the keys. It is sent only the name of a copy, since packing and unpacking the action's
// environment would take longer than the rest of a job. That copy is made of hard links.
const cacheUrl = `${env.ACTIONS_CACHE_URL}_apis/artifactcache`;
const cacheVersion = () => createHash("sha256").update(input("path")).digest("hex");
const duplicate = (from, to) => execFileSync("cp", [fs.existsSync(`${from}/pyvenv.cfg`) ? "-alT" : "-aT", from, to]);

async function send(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

exports.restore = async () => {
  failIfAsked(input("restore-keys") ? "restore-results" : "restore");
  const keys = [input("key"), ...lines("restore-keys")].join(",");
  const response = await send(`${cacheUrl}/cache?${new URLSearchParams({ keys, version: cacheVersion() })}`);
  const found = response.status === 200 && (await response.json());
  if (!found) return;
  const copy = await (await send(found.archiveLocation)).text();
  duplicate(copy, input("path"));
  if (env.STUBS_THAT_FAIL === "unpack") {
    // The real action only warns, and leaves what it had unpacked.
    fs.rmSync(path.join(input("path"), "lib"), { recursive: true, force: true });
    return;
  }
  record("restore", { key: found.cacheKey, path: input("path") });
  setOutput("cache-hit", found.cacheKey === input("key").toLowerCase());
};

exports.save = async () => {
  failIfAsked("save");
  const copy = path.join(env.STUBS_STORE, randomBytes(8).toString("hex"));
  const size = Buffer.byteLength(copy);
  record("save", { key: input("key").toLowerCase(), path: input("path"), copy });
  duplicate(input("path"), copy);
  const body = JSON.stringify({ key: input("key"), version: cacheVersion(), cacheSize: size });
  const { cacheId } = await (await send(`${cacheUrl}/caches`, { method: "POST", body })).json();
  const headers = { "Content-Range": `bytes 0-${size - 1}/*` };
  await send(`${cacheUrl}/caches/${cacheId}`, { method: "PATCH", body: copy, headers });
  await send(`${cacheUrl}/caches/${cacheId}`, { method: "POST", body: JSON.stringify({ size }) });
};

exports.upload = () => {
  failIfAsked("upload");
  const artifact = path.join(env.STUBS_ARTIFACTS, input("name"));
  fs.mkdirSync(artifact, { recursive: input("overwrite") === "true" }); // a name can be used only once in a run
  for (const file of lines("path").filter((file) => fs.existsSync(file))) {
    fs.cpSync(file, path.join(artifact, path.basename(file)), { recursive: true });
  }
  record("upload", { name: input("name"), workspace: fs.readdirSync(env.GITHUB_WORKSPACE) });
};

exports.download = () => {
  const names = fs.readdirSync(env.STUBS_ARTIFACTS).filter((name) => name.startsWith(input("pattern").replace("*", "")));
  for (const name of names) {
    const folder = names.length === 1 ? input("path") : path.join(input("path"), name);
    fs.cpSync(path.join(env.STUBS_ARTIFACTS, name), folder, { recursive: true });
  }
};

// As google-github-actions/auth v3.0.0 does, this writes the file before it asks Google for a token.
exports.signIn = () => {
  const file = path.join(env.GITHUB_WORKSPACE, `gha-creds-${randomBytes(8).toString("hex")}.json`);
  fs.writeFileSync(file, fs.readFileSync(env.STUBS_GOOGLE_ACCOUNT), { mode: 0o640 });
  setOutput("credentials_file_path", file);
  for (const name of ["CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GHA_CREDS_PATH"]) {
    fs.appendFileSync(env.GITHUB_ENV, `${name}=${file}\n`);
  }
  record("sign-in", { account: input("service_account") });
  failIfAsked("sign-in");
};

exports.signOut = () => {
  record("sign-out", { found: fs.existsSync(env.GOOGLE_GHA_CREDS_PATH) });
  fs.rmSync(env.GOOGLE_GHA_CREDS_PATH, { force: true });
};
