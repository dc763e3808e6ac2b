// The server's routes. URLs are relative, so that a proxy may put the server under any path.

let key = sessionStorage.getItem("key");

// What cannot go in a header is in no key, and is still the server's to refuse.
export function useKey(value) {
  key = value.replace(/[^!-~]/g, "?");
  sessionStorage.setItem("key", key);
}

// Throws an Error with the server's message, and the reply's `status`.
async function send(path, options = {}) {
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(`v1/${path}`, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the server cannot be reached");
  });
  if (reply.ok) return reply;
  const body = await reply.json().catch(() => null);
  const message = body?.error?.message ?? `the server answered with status ${reply.status}`;
  throw Object.assign(new Error(message), { status: reply.status });
}

const list = async (path) => (await (await send(path)).json()).data;

export const listModels = () => list("models");
export const listVoices = (model) => list(`audio/voices?${new URLSearchParams({ model })}`);

// Fields that are undefined or "" are left out.
function sendForm(path, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) body.set(name, value);
  return send(path, { method: "POST", body, signal });
}

export const addVoice = (fields) => sendForm("audio/voices", fields);
export const readDocument = async (file, markup) => (await sendForm("documents", { file, markup })).json();
export const requestWords = (translates, fields, signal) =>
  sendForm(translates ? "audio/translations" : "audio/transcriptions", fields, signal);

export function deleteVoice(model, name) {
  const query = new URLSearchParams({ model });
  return send(`audio/voices/${encodeURIComponent(name)}?${query}`, { method: "DELETE" });
}

export function requestSpeech(fields, signal) {
  const headers = { "Content-Type": "application/json" };
  return send("audio/speech", { method: "POST", headers, body: JSON.stringify(fields), signal });
}

// Yields a reply's events up to the one that says it is done, and throws if that never comes.
export async function* eventsOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  const broken = new Error("the connection broke before the end of the reply");
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch((error) => {
      throw error.name === "AbortError" ? error : broken;
    });
    if (done) throw broken;
    const parts = (rest + value).split("\n\n");
    rest = parts.pop();
    for (const part of parts) {
      const event = JSON.parse(part.slice("data:".length));
      if (event.error) throw new Error(event.error.message);
      yield event;
      if (event.type.endsWith(".done")) return;
    }
  }
}

// A delta always holds whole samples.
export function samplesOf(event) {
  return new Int16Array(Uint8Array.from(atob(event.audio), (c) => c.charCodeAt(0)).buffer);
}
