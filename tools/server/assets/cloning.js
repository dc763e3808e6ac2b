// Adds a voice from a recording, or deletes one.

import { chosen, loadVoices } from "./choices.js";
import { $, attempt, showRecording, tell } from "./common.js";
import { readable, recordButton } from "./recorder.js";
import * as server from "./requests.js";
import { stop } from "./speaking.js";

const RATE = 48000;
const LONGEST = 60; // seconds

let models = []; // all that speak
let clip;

const clones = (model) => model.abilities.includes("clone");

export function offerCloning(speakers) {
  models = speakers;
  $("cloning").hidden = !models.some(clones);
}

async function takeClip(file) {
  clip = undefined;
  $("preview").hidden = true;
  tell("voice-status", "");
  if (!file) return;
  clip = await readable(file, RATE);
  showRecording($("preview"), clip);
}

async function saveVoice() {
  if (!clip) throw new Error("there is no recording; make one, or choose a file");
  const model = [chosen().model, ...models].find(clones);
  const name = $("voice-name").value.trim();
  tell("voice-status", "Cloning…");
  const fields = { model: model.id, name, text: $("voice-text").value, audio_sample: clip };
  const { id } = await (await server.addVoice(fields)).json();
  await loadVoices(models, { model, id });
  tell("voice-status", `${name} is saved, and is now the chosen voice.`);
}

async function deleteVoice() {
  const { model, voice } = chosen();
  if (!confirm(`Delete the voice ${voice.id} for everyone who uses this server?`)) return;
  await server.deleteVoice(model.id, voice.id);
  await loadVoices(models, { model, id: model.id });
  tell("voice-status", `${voice.id} is deleted.`);
}

function onStart() {
  stop();
  $("clip").value = "";
  tell("voice-status", "Recording…");
}

$("record").onclick = attempt("voice-status", recordButton($("record"), LONGEST, { onStart, onEnd: takeClip }));
$("clip").onchange = attempt("voice-status", () => takeClip($("clip").files[0]));
$("voice-form").onsubmit = attempt("voice-status", saveVoice);
$("delete-voice").onclick = attempt("voice-status", deleteVoice);
$("voice").addEventListener("change", () => {
  const { voice } = chosen();
  $("delete-voice").hidden = voice.type !== "audio_sample";
  $("delete-voice").textContent = `Delete ${voice.id}`;
});
