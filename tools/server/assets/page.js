// The page's controls. Text from the user or the server only ever becomes text nodes.

import { Player, wavOf } from "./player.js";
import { readable, record } from "./recorder.js";
import * as server from "./requests.js";

const $ = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

let models = [];
let voices = [];
let speech; // the latest: { fields, player, sentences, abort, isComplete }
let clip; // the recording to clone
let recording; // while the microphone is on

const chosenModel = () => models.find((model) => model.id === $("model").value);

function tell(message, where = "status", isError = false) {
  $(where).textContent = message;
  $(where).classList.toggle("error", isError);
}

// Makes a listener of an action, and shows its failure.
const attempt = (action, where) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await action(event);
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.status !== 401) return tell(`Failed: ${error.message}.`, where, true);
    tell(event ? "That is not this server's key." : "This server needs its API key.", where, !!event);
    $("key-form").hidden = false;
    $("key").focus();
  }
};

// ---- Models, voices and settings ----------------------------------------------------------------

function settingField({ name, description, choices, minimum, maximum, whole, default: usual }) {
  const input = choices
    ? make("select", { name }, ...["", ...choices].map((choice) => new Option(choice)))
    : make("input", { name, type: "number", min: minimum, max: maximum, step: whole ? 1 : "any" });
  if (!choices) input.placeholder = usual ?? "";
  return make("label", {}, name, input, make("small", {}, description));
}

function showSettings({ languages, settings }) {
  const seed = { name: "seed", description: "the same one gives the same sound", whole: true };
  const language = { name: "language", description: "of the text", choices: languages };
  const all = [{ ...seed, minimum: 0, maximum: Number.MAX_SAFE_INTEGER }, ...settings];
  if (languages.length > 1) all.unshift(language);
  $("settings").replaceChildren(...all.map(settingField));
}

function chosenSettings() {
  const given = [...$("settings").querySelectorAll("[name]")].filter((input) => input.value);
  const valueOf = (input) => (input.type === "number" ? input.valueAsNumber : input.value);
  return Object.fromEntries(given.map((input) => [input.name, valueOf(input)]));
}

function showVoice() {
  const voice = voices.find(({ id }) => id === $("voice").value);
  $("delete-voice").hidden = voice?.type !== "audio_sample";
  $("delete-voice").textContent = `Delete ${voice?.name}`;
}

async function loadVoices(chosen = "") {
  const model = chosenModel();
  const listed = await server.listVoices(model.id);
  if (model !== chosenModel()) return;
  voices = listed.filter(({ id }) => id !== model.id);
  const options = voices.map(({ id, name }) => new Option(name, id));
  $("voice").replaceChildren(new Option("Default", ""), ...options);
  $("voice").value = chosen;
  showVoice();
}

function showModel() {
  const clones = chosenModel().abilities.includes("clone");
  $("voice-form").hidden = !clones;
  $("no-cloning").hidden = clones;
  $("voice").replaceChildren();
  showSettings(chosenModel());
  return loadVoices();
}

async function loadModels() {
  models = (await server.listModels()).filter((model) => model.abilities.includes("speak"));
  $("key-form").hidden = true;
  if (models.length === 0) return tell("This server has no model that speaks; /v1/models lists its models.");
  $("model").replaceChildren(...models.map(({ id }) => new Option(id, id)));
  await showModel();
  tell("");
  $("speak").disabled = false;
  $("text").focus();
}

// ---- Speaking -----------------------------------------------------------------------------------

// Words follow their sentence, and are found in its text one after the other.
function addMark(sentences, mark) {
  if (mark.kind === "sentence") return sentences.push({ ...mark, words: [] });
  const { text, words } = sentences.at(-1);
  const from = text.indexOf(mark.text, words.at(-1)?.to);
  if (from >= 0) words.push({ ...mark, from, to: from + mark.text.length });
}

async function receive(own) {
  const { fields, player, sentences, abort } = own;
  const began = performance.now();
  const elapsed = () => `${((performance.now() - began) / 1000).toFixed(2)} s`;
  const form = { response_format: "pcm", sample_rate: player.rate, stream_format: "sse" };
  const reply = await server.requestSpeech({ ...fields, ...form, marks: true }, abort.signal);
  fields.seed = Number(reply.headers.get("X-Utter-Seed"));
  const first = `First sound after ${elapsed()}`;
  tell(`${first}.`);
  $("result").hidden = false;
  for await (const event of server.eventsOf(reply)) {
    if (event.type === "speech.audio.delta") player.append(server.samplesOf(event));
    if (event.type === "speech.mark") addMark(sentences, event);
    if (event.type === "speech.audio.done") {
      const warnings = (event.warnings ?? []).map((warning) => ` Warning: ${warning}.`).join("");
      tell(`${first}, and all after ${elapsed()}. Seed ${fields.seed}.${warnings}`);
      own.isComplete = true;
    }
    showSpeech();
  }
}

async function speak() {
  speech?.abort.abort();
  speech?.player.close();
  const model = chosenModel();
  const fields = { model: model.id, voice: $("voice").value, input: $("text").value };
  Object.assign(fields, { speed: $("speed").valueAsNumber }, chosenSettings());
  const player = new Player(model.sample_rate);
  speech = { fields, player, sentences: [], abort: new AbortController() };
  player.play();
  tell("Working…");
  showSpeech();
  try {
    await receive(speech);
  } finally {
    player.end();
    showSpeech();
  }
}

function stop() {
  if (!speech) return;
  if (!speech.player.isWhole) tell("Stopped.");
  speech.abort.abort();
  speech.player.pause();
  if (document.activeElement === $("stop")) $("speak").focus();
  showSpeech();
}

function showCaption(seconds) {
  const sentence = speech.sentences.findLast(({ start }) => start <= seconds);
  const word = sentence?.words.find(({ start, end }) => start <= seconds && seconds < end);
  // A slow model may be heard before its sentence is known.
  const isStale = sentence === speech.sentences.at(-1) && seconds > sentence?.end + 1;
  const text = isStale ? "" : (sentence?.text ?? "");
  const shown = JSON.stringify([text, word?.from]);
  if ($("caption").dataset.shown === shown) return;
  $("caption").dataset.shown = shown;
  if (!word) return $("caption").replaceChildren(text);
  const marked = make("mark", {}, word.text);
  $("caption").replaceChildren(text.slice(0, word.from), marked, text.slice(word.to));
}

const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

let frame = 0;

// Asks for a drawing, which repeats while there is sound.
function showSpeech() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    if (!speech) return;
    const { player } = speech;
    const [now, length] = [player.position / player.rate, player.length / player.rate];
    player.draw($("waveform"));
    showCaption(now);
    Object.assign($("position"), { max: length, value: now });
    $("position").ariaValueText = `${clock(now)} of ${clock(length)}`;
    $("time").textContent = `${clock(now)} / ${clock(length)}`;
    $("play").textContent = player.isPlaying ? "Pause" : "Play";
    $("stop").disabled = player.isWhole && !player.isPlaying;
    $("download").disabled = !speech.isComplete;
    if (player.isPlaying) showSpeech();
  });
}

function playOrPause() {
  speech.player[speech.player.isPlaying ? "pause" : "play"]();
  showSpeech();
}

function seek() {
  speech.player.seek($("position").valueAsNumber * speech.player.rate);
  showSpeech();
}

// The seed makes the server say it again just as it was heard.
async function download() {
  const { fields, player } = speech;
  const format = $("format").value;
  let file = wavOf(player.samples.subarray(0, player.length), player.rate);
  if (format !== "wav") {
    tell("Making the file…");
    file = await (await server.requestSpeech({ ...fields, response_format: format })).blob();
    tell("");
  }
  const href = URL.createObjectURL(file);
  make("a", { href, download: `speech.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// ---- Cloning ------------------------------------------------------------------------------------

async function takeClip(file) {
  clip = undefined;
  $("preview").hidden = true;
  tell("", "voice-status");
  if (!file) return;
  clip = await readable(file);
  URL.revokeObjectURL($("preview").src);
  Object.assign($("preview"), { src: URL.createObjectURL(clip), hidden: false });
}

async function recordOrStop() {
  if (recording) return (await recording).stop();
  if (speech) stop();
  try {
    const { file } = await (recording = record());
    $("record").textContent = "Stop recording";
    tell("Recording…", "voice-status");
    $("clip").value = "";
    await takeClip(await file);
  } finally {
    recording = undefined;
    $("record").textContent = "Record";
  }
}

async function saveVoice() {
  if (!clip) throw new Error("there is no recording; make one, or choose a file");
  const name = $("voice-name").value.trim();
  const form = new FormData();
  form.set("model", chosenModel().id);
  form.set("name", name);
  form.set("text", $("voice-text").value);
  form.set("audio_sample", clip, "clip");
  tell("Cloning…", "voice-status");
  await server.addVoice(form);
  await loadVoices(name);
  tell(`${name} is saved, and is now the chosen voice.`, "voice-status");
}

async function deleteVoice() {
  const name = $("voice").value;
  if (!confirm(`Delete the voice ${name} for everyone who uses this server?`)) return;
  await server.deleteVoice(chosenModel().id, name);
  await loadVoices();
  tell(`${name} is deleted.`, "voice-status");
}

// ---- Wiring -------------------------------------------------------------------------------------

$("key-form").onsubmit = attempt(() => {
  server.useKey($("key").value.trim());
  return loadModels();
});
$("speak-form").onsubmit = attempt(speak);
$("settings").addEventListener("invalid", () => ($("more").open = true), true);
$("model").onchange = attempt(showModel);
$("voice").onchange = showVoice;
$("stop").onclick = stop;
$("play").onclick = playOrPause;
$("position").oninput = seek;
$("download").onclick = attempt(download);
$("record").onclick = attempt(recordOrStop, "voice-status");
$("clip").onchange = attempt(() => takeClip($("clip").files[0]), "voice-status");
$("voice-form").onsubmit = attempt(saveVoice, "voice-status");
$("delete-voice").onclick = attempt(deleteVoice, "voice-status");
window.onresize = showSpeech;
document.onkeydown = (event) => {
  if (event.key === "Escape") stop();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("speak").click();
};
attempt(loadModels)();
