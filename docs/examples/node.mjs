// Usage: API=http://127.0.0.1:8003 TOKEN=... node node.mjs WORK.jpg UPLOAD.jpg    (Node 18 or later)
import { readFile } from "node:fs/promises";
import { setTimeout as pause } from "node:timers/promises";

async function call(method, path, fields) {
  const body = fields && new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) body.append(name, value);
  const headers = { Authorization: `Bearer ${process.env.TOKEN}` };
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(`${process.env.API}/v1${path}`, { method, headers, body });
    const answer = await response.json();
    if (response.ok) return answer;
    if (response.status !== 503 || attempt === 10) throw new Error(`${answer.error.code}: ${answer.error.message}`);
    await pause(1000 * response.headers.get("Retry-After"));
  }
}

const [work, upload] = await Promise.all(process.argv.slice(2).map(async (path) => new Blob([await readFile(path)])));
const artist = "zoë";

const enrolment = await call("PUT", `/works/${encodeURIComponent("zoë/18")}`, { image: work, artist });
console.log(enrolment.status, "with", enrolment.conflicts.length, "conflicts");

const result = await call("POST", "/screen", { image: upload, uploader: "someone-else" });
console.log(result.verdict, "of", result.matches[0]?.work);

const { removed } = await call("DELETE", `/artists/${encodeURIComponent(artist)}`);
console.log("removed", removed);
