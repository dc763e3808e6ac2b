// Writes the words of a recording, as the server hears them.

import { $, attempt, keepChoice, pickFiles, save, showRecording, tell } from "./common.js";
import { languageLabel } from "./labels.js";
import { readable, recordButton } from "./recorder.js";
import * as server from "./requests.js";
import { stop } from "./speaking.js";

const STATUS = "transcript-status";
const RATE = 16000; // Whisper's
const LONGEST = 600; // seconds, whose WAV fits the server's usual limit

let models = [];
let latest; // { file, name, abort, isRunning }

function showLanguages() {
  const { languages } = models.find(({ id }) => id === $("listener").value);
  const options = languages.map((code) => new Option(languageLabel(code), code));
  options.sort((a, b) => a.text.localeCompare(b.text));
  $("spoken").replaceChildren(new Option("Detect it", ""), ...options);
  $("spoken-field").hidden = $("translate-field").hidden = languages.length < 2;
  keepChoice($("spoken"));
}

export function offerTranscribing(listeners) {
  models = listeners;
  $("listener").replaceChildren(...models.map(({ id }) => new Option(id, id)));
  $("listener-field").hidden = models.length === 1;
  keepChoice($("listener"));
  showLanguages();
}

// A file goes as it is, which is smallest, unless the server lacks FFmpeg for it.
async function request(own, more) {
  const translates = $("translate").checked && !$("translate-field").hidden;
  const fields = { model: $("listener").value, language: $("spoken").value, file: own.file, ...more };
  try {
    return await server.requestWords(translates, fields, own.abort.signal);
  } catch (error) {
    const file = error.status === 400 ? await readable(own.file, RATE) : own.file;
    if (file === own.file) throw error;
    return request(Object.assign(own, { file }), more);
  }
}

async function transcribe(file, name) {
  latest?.abort.abort();
  const own = (latest = { file, name, abort: new AbortController(), isRunning: true });
  tell(STATUS, "Listening…");
  $("transcript").value = "";
  $("words").hidden = true;
  try {
    for await (const { delta } of server.eventsOf(await request(own, { stream: "true" }))) {
      $("transcript").value = ($("transcript").value + (delta ?? "")).trimStart();
      $("words").hidden = !$("transcript").value;
    }
  } finally {
    own.isRunning = false;
  }
  tell(STATUS, $("transcript").value ? "Done." : "No words were heard.");
}

export function stopTranscribing() {
  if (!latest?.isRunning) return;
  latest.abort.abort();
  latest.abort = new AbortController();
  tell(STATUS, "Stopped.");
}

function takeFile(file, name = file.name.replace(/\.[^.]*$/, "")) {
  showRecording($("recording"), file);
  return transcribe(file, name);
}

export const openRecording = attempt(STATUS, takeFile);

async function download() {
  const format = $("transcript-format").value;
  if (format === "txt") return save(new Blob([`${$("transcript").value}\n`]), `${latest.name}.txt`);
  tell(STATUS, "Timing the words…");
  const reply = await request(latest, { response_format: format, "timestamp_granularities[]": "word" });
  save(await reply.blob(), `${latest.name}.${format}`);
  tell(STATUS, "");
}

// Only a secure page has the clipboard.
async function copy() {
  $("transcript").select();
  await navigator.clipboard?.writeText($("transcript").value);
  tell(STATUS, navigator.clipboard ? "Copied." : "The words are selected; copy them with Ctrl+C.");
}

function onStart() {
  stop();
  stopTranscribing();
  tell(STATUS, "Recording…");
}

const onEnd = async (file) => takeFile(await readable(file, RATE), "recording");

$("dictate").onclick = attempt(STATUS, recordButton($("dictate"), LONGEST, { onStart, onEnd }));
pickFiles($("choose"), $("recording-file"), openRecording);
$("listener").onchange = showLanguages;
$("listening").onchange = attempt(STATUS, () => latest && transcribe(latest.file, latest.name));
$("copy").onclick = attempt(STATUS, copy);
$("save-transcript").onclick = attempt(STATUS, download);
keepChoice($("transcript-format"));
