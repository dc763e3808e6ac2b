// Speaks the text or a sample of the voice, and shows the sound as it plays.

import { chosen, chosenFields, chosenLanguage } from "./choices.js";
import { $, attempt, keepChoice, make, save, tell } from "./common.js";
import { OPENING_TEXT, sampleText } from "./labels.js";
import { Player, wavOf } from "./player.js";
import * as server from "./requests.js";
import { offerSample, textFields } from "./text.js";

let speech; // the latest: { fields, player, abort, sentences, isComplete }
let sample; // likewise, without the last two

function begin(text) {
  const player = new Player(chosen().model.sample_rate);
  player.play();
  return { fields: { ...chosenFields(), ...text }, player, abort: new AbortController() };
}

function end(own) {
  own?.abort.abort();
  own?.player.close();
}

function requestSound({ fields, player, abort }, more) {
  const form = { response_format: "pcm", sample_rate: player.rate, stream_format: "sse" };
  return server.requestSpeech({ ...fields, ...form, ...more }, abort.signal);
}

// Words follow their sentence, and are found in its text one after the other.
function addMark(sentences, mark) {
  if (mark.kind === "sentence") return sentences.push({ ...mark, words: [] });
  const { text, words } = sentences.at(-1);
  const from = text.indexOf(mark.text, words.at(-1)?.to);
  if (from >= 0) words.push({ ...mark, from, to: from + mark.text.length });
}

async function receive(own) {
  const { fields, player, sentences } = own;
  const began = performance.now();
  const elapsed = () => `${((performance.now() - began) / 1000).toFixed(2)} s`;
  const reply = await requestSound(own, { marks: true });
  fields.seed = Number(reply.headers.get("X-Utter-Seed"));
  const first = `First sound after ${elapsed()}`;
  tell("status", `${first}.`);
  $("result").hidden = false;
  $("result").scrollIntoView({ block: "nearest" });
  for await (const event of server.eventsOf(reply)) {
    if (event.type === "speech.audio.delta") player.append(server.samplesOf(event));
    if (event.type === "speech.mark") addMark(sentences, event);
    if (event.type === "speech.audio.done") {
      const warnings = (event.warnings ?? []).map((warning) => ` Warning: ${warning}.`).join("");
      tell("status", `${first}, and all after ${elapsed()}. Take number ${fields.seed}.${warnings}`);
      own.isComplete = true;
    }
    showSpeech();
  }
}

async function speak() {
  end(speech);
  end(sample);
  sample = undefined;
  const own = (speech = { ...begin(textFields()), sentences: [] });
  tell("status", "Working…");
  showSpeech();
  try {
    await receive(own);
  } finally {
    own.player.end();
    if (own === speech && own.player.length === 0) $("result").hidden = true;
    showSpeech();
  }
}

// The models that clone speak a short text badly.
async function speakSample() {
  stop();
  const language = chosenLanguage();
  const isLong = chosen().model.abilities.includes("clone") && language?.startsWith("en");
  const own = (sample = begin({ input: isLong ? OPENING_TEXT : sampleText(language) }));
  tell("status", "Working…");
  const reply = await requestSound(own, {});
  tell("status", "");
  for await (const event of server.eventsOf(reply))
    if (event.type === "speech.audio.delta") own.player.append(server.samplesOf(event));
  own.player.end();
}

export function stop() {
  if (sample && !sample.player.isWhole) tell("status", "");
  end(sample);
  sample = undefined;
  if (!speech) return;
  if (!speech.player.isWhole) tell("status", "Stopped.");
  speech.abort.abort();
  speech.player.pause();
  if (document.activeElement === $("stop")) $("speak").focus();
  showSpeech();
}

// ---- The result ---------------------------------------------------------------------------------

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
    tell("status", "Making the file…");
    file = await (await server.requestSpeech({ ...fields, response_format: format })).blob();
    tell("status", "");
  }
  save(file, `speech.${format}`);
}

$("speak-form").onsubmit = attempt("status", speak);
$("try").onclick = attempt("status", speakSample);
$("voice").addEventListener("change", () => offerSample(chosenLanguage()));
$("stop").onclick = stop;
$("play").onclick = playOrPause;
$("position").oninput = seek;
$("download").onclick = attempt("status", download);
keepChoice($("format"));
window.onresize = showSpeech;
matchMedia("(prefers-color-scheme: dark)").onchange = showSpeech;
