// The voice, the speed and the settings, which the page remembers. Each model has its own settings.

import { $, choose, make, recall, remember } from "./common.js";
import { languageLabel, settingLabel, voiceLabel } from "./labels.js";
import { listVoices } from "./requests.js";

const SPEEDS = [0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.5, 1.75, 2, 2.5, 3, 4];
const SEED = {
  name: "seed",
  description: "the same one gives the same sound",
  minimum: 0,
  maximum: Number.MAX_SAFE_INTEGER,
  whole: true,
};

const voices = new Map(); // { model, voice }, by the value of its option
const keyOf = (model, id) => JSON.stringify([model.id, id]);

export const chosen = () => voices.get($("voice").value);
export const chosenLanguage = () =>
  chosenSettings().language ?? chosen().voice.language ?? chosen().model.languages[0];

// As the speech route takes them.
export function chosenFields() {
  const { model, voice } = chosen();
  return { model: model.id, voice: voice.id, speed: SPEEDS[$("speed").value], ...chosenSettings() };
}

// ---- Settings -----------------------------------------------------------------------------------

// A slider that has not been moved stands for the default, which need not be on one of its steps.
function chosenSettings() {
  const isSet = (input) => (input.type === "range" ? input.dataset.isMoved : input.value);
  const valueOf = (input) => (input.tagName === "SELECT" ? input.value : input.valueAsNumber);
  const given = [...$("settings").querySelectorAll("[name]")].filter(isSet);
  return Object.fromEntries(given.map((input) => [input.name, valueOf(input)]));
}

function sliderField({ name, default: usual }, label, { most, low, high }, kept) {
  const id = `setting-${name}`;
  const max = Math.max(most, usual);
  const input = make("input", { id, name, type: "range", min: 0, max, step: 0.05 });
  const shown = make("output", { ariaHidden: "true" }, Number(usual.toFixed(3)));
  input.value = kept ?? usual;
  input.oninput = () => (shown.value = input.dataset.isMoved = input.value);
  if (kept !== undefined) input.oninput();
  const ends = [low, high].map((word) => make("small", {}, word));
  const title = make("label", { htmlFor: id }, label);
  return make("div", { className: "slider", title: name }, title, shown, input, ...ends);
}

function settingField(model, setting, kept) {
  const { name, description, choices, minimum, maximum, whole, default: usual } = setting;
  const { label, slider } = settingLabel(model, name);
  if (slider && usual !== undefined) return sliderField(setting, label, slider, kept);
  const labelOf = name === "language" ? languageLabel : (choice) => choice.replaceAll("_", " ");
  const options = choices?.map((choice) => new Option(labelOf(choice), choice));
  const input = choices
    ? make("select", { name }, new Option("Default", ""), ...options)
    : make("input", { name, type: "number", min: minimum, max: maximum, step: whole ? 1 : "any" });
  if (!choices) input.placeholder = usual ?? "";
  if (kept !== undefined) input.value = kept;
  return make("label", {}, label, input, make("small", {}, `${name}: ${description}`));
}

function showSettings() {
  const { model } = chosen();
  const language = { name: "language", description: "if not the voice's", choices: model.languages };
  const all = [...model.settings, ...(model.languages.length > 1 ? [language] : []), SEED];
  const kept = recall(`settings.${model.id}`) ?? {};
  const fields = all.map((setting) => settingField(model, setting, kept[setting.name]));
  const isSlider = (field) => field.classList.contains("slider");
  $("settings").replaceChildren(...fields.sort((a, b) => isSlider(b) - isSlider(a)));
}

function showSpeed(speed) {
  $("speed").value = SPEEDS.indexOf(SPEEDS.includes(speed) ? speed : 1);
  $("speed-shown").value = $("speed").ariaValueText = `${SPEEDS[$("speed").value]}×`;
  remember("speed", SPEEDS[$("speed").value]);
}

// ---- Voices -------------------------------------------------------------------------------------

function optionsOf(model, listed) {
  for (const voice of listed) voices.set(keyOf(model, voice.id), { model, voice });
  return listed.map((voice) => new Option(voiceLabel(model, voice), keyOf(model, voice.id)));
}

// Fills the list, chooses `wanted` or else the remembered voice, and reports that as a change.
export async function loadVoices(models, wanted) {
  const lists = await Promise.all(models.map(({ id }) => listVoices(id)));
  voices.clear();
  const groups = models.map((model, i) => {
    const options = optionsOf(model, lists[i]);
    const isGroup = models.length > 1 && (options.length > 1 || model.abilities.includes("clone"));
    return isGroup ? [make("optgroup", { label: model.id }, ...options)] : options;
  });
  $("voice").replaceChildren(...groups.flat());
  if (models[0].family === "kokoro") choose($("voice"), keyOf(models[0], "af_heart"));
  choose($("voice"), wanted ? keyOf(wanted.model, wanted.id) : recall("voice"));
  $("voice-field").hidden = voices.size === 1;
  $("only-voice").hidden = voices.size > 1;
  $("only-voice").lastChild.textContent = $("voice").options[0].text;
  $("voice").dispatchEvent(new Event("change"));
}

$("voice").addEventListener("change", () => {
  remember("voice", $("voice").value);
  showSettings();
});
$("settings").oninput = () => remember(`settings.${chosen().model.id}`, chosenSettings());
$("settings").addEventListener("invalid", () => ($("more").open = true), true);
$("speed").max = SPEEDS.length - 1;
$("speed").oninput = () => showSpeed(SPEEDS[$("speed").value]);
$("reset").onclick = () => {
  remember(`settings.${chosen().model.id}`, {});
  showSettings();
  showSpeed(1);
};
showSpeed(recall("speed"));
