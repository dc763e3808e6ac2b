// Shows the parts of the page that the server's models can serve, and hands them keys and files.

import { loadVoices } from "./choices.js";
import { offerCloning } from "./cloning.js";
import { $, attempt, recall, remember, tell } from "./common.js";
import * as server from "./requests.js";
import { stop } from "./speaking.js";
import { openDocument } from "./text.js";
import { offerTranscribing, openRecording, stopTranscribing } from "./transcribing.js";

const RECORDING_NAME = /\.(wav|flac|mp3|ogg|oga|opus|m4a|m4b|mp4|aac|webm|aiff?)$/i;

let panels = []; // the ids of those on offer

function showPanel(shown) {
  for (const id of panels) {
    $(id).hidden = id !== shown;
    Object.assign($(`${id}-tab`), { ariaSelected: id === shown, tabIndex: id === shown ? 0 : -1 });
  }
  tell("page-status", "");
  remember("panel", shown);
  dispatchEvent(new Event("resize")); // A hidden waveform has no size to draw in.
}

async function loadModels() {
  const models = await server.listModels();
  const able = (ability) => models.filter((model) => model.abilities.includes(ability));
  const [speakers, listeners] = [able("speak"), able("listen")];
  $("key-form").hidden = true;
  if (speakers.length) await loadVoices(speakers);
  if (listeners.length) offerTranscribing(listeners);
  offerCloning(speakers);
  panels = [speakers.length && "speaking", listeners.length && "transcribing"].filter(Boolean);
  if (panels.length === 0)
    return tell("page-status", "This server's models neither speak nor listen, so use its API.");
  $("tabs").hidden = panels.length === 1;
  showPanel(panels.includes(recall("panel")) ? recall("panel") : panels[0]);
  if (!$("speaking").hidden && matchMedia("(hover: hover)").matches) $("text").focus();
}

function takeDropped(file) {
  const isRecording = /^(audio|video)\//.test(file.type) || RECORDING_NAME.test(file.name);
  const panel = isRecording ? "transcribing" : "speaking";
  const lack = isRecording ? "listens; start it with -m whisper-base too" : "speaks";
  if (!panels.includes(panel))
    return tell("page-status", `Failed: this server has no model that ${lack}.`, true);
  showPanel(panel);
  (isRecording ? openRecording : openDocument)(file);
}

// Dragged text is left to the browser.
function watchDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop" && event.dataTransfer.files.length) takeDropped(event.dataTransfer.files[0]);
}

$("key-form").onsubmit = attempt("page-status", () => {
  server.useKey($("key").value.trim());
  return loadModels();
});
$("tabs").onclick = ({ target }) => target.role === "tab" && showPanel(target.getAttribute("aria-controls"));
$("tabs").onkeydown = ({ key }) => {
  if (key !== "ArrowLeft" && key !== "ArrowRight") return;
  const other = panels.find((id) => $(id).hidden);
  showPanel(other);
  $(`${other}-tab`).focus();
};
document.ondragover = document.ondragleave = document.ondrop = watchDrag;
document.onkeydown = (event) => {
  if (event.key === "Escape") stop(), stopTranscribing();
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || $("speaking").hidden) return;
  event.preventDefault();
  $("speak").click();
};
attempt("page-status", loadModels)();
