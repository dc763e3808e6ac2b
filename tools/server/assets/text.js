// The text to speak: a sample, what was typed, or a chapter of a document.

import { $, attempt, pickFiles, recall, remember, tell } from "./common.js";
import { OPENING_TEXT, isSample, sampleText } from "./labels.js";
import { readDocument } from "./requests.js";

const LONGEST_PART = 30000; // characters, or about half an hour: the page holds all of its sound
const BLOCKS = "p, div, li, tr, br, h1, h2, h3, h4, h5, h6";
const MARKUPS = { md: "markdown", markdown: "markdown", htm: "html", html: "html", xhtml: "html" };

let parts = []; // of the open document: { label, html, isLeftOut }

// The box shows a chapter's bare words, but its HTML is what tells of notes and pronunciations.
export function textFields() {
  const part = parts[$("chapter").value];
  return part ? { input: part.html, markup: "html" } : { input: $("text").value };
}

function closeDocument() {
  parts = [];
  $("chapters").hidden = true;
}

function showText(text) {
  $("text").value = text;
  $("text").setSelectionRange(0, 0);
  $("text").scrollTop = 0;
  remember("text", text);
}

// A sample follows the voice's language, and the user's own text stays.
export function offerSample(language = "en") {
  const text = $("text").value || recall("text");
  if (text && !isSample(text)) return text === $("text").value || showText(text);
  showText(language.startsWith("en") ? OPENING_TEXT : sampleText(language));
}

// ---- Documents ----------------------------------------------------------------------------------

// A parsed document is apart from the page: it runs no script and loads nothing.
const bodyOf = (html) => new DOMParser().parseFromString(html, "text/html").body;

function wordsOf(html) {
  const body = bodyOf(html);
  for (const unread of body.querySelectorAll("script, style, [hidden]")) unread.remove();
  for (const block of body.querySelectorAll(BLOCKS)) block.after("\0");
  const paragraphs = body.textContent.split("\0").map((text) => text.replace(/\s+/g, " ").trim());
  return paragraphs.filter(Boolean).join("\n\n");
}

// The HTML of a node, in pieces that are each short enough.
function piecesOf(node) {
  const holder = node.ownerDocument.createElement("div");
  holder.append(node.cloneNode(true));
  if (holder.innerHTML.length <= LONGEST_PART) return [holder.innerHTML];
  if (node.hasChildNodes()) return [...[...node.childNodes].flatMap(piecesOf), "<p>"];
  return holder.innerHTML.split(/(?<=[.!?。]\s)/);
}

function divided(html) {
  if (html.length <= LONGEST_PART) return [html];
  const groups = [""];
  for (const piece of piecesOf(bodyOf(html))) {
    if (groups.at(-1) && groups.at(-1).length + piece.length > LONGEST_PART) groups.push("");
    groups[groups.length - 1] += piece;
  }
  return groups.filter((group) => group.replaceAll("<p>", "").trim());
}

function partsOf({ title, html, seconds, left_out: matter }, index) {
  return divided(html).map((part, at, all) => {
    const minutes = Math.max(1, Math.round((seconds * part.length) / html.length / 60));
    const name = (title || `Chapter ${index + 1}`) + (all.length > 1 ? `, part ${at + 1}` : "");
    return { label: `${name} (${matter ?? `${minutes} min`})`, html: part, isLeftOut: !!matter };
  });
}

function showChapter() {
  showText(wordsOf(parts[$("chapter").value].html));
}

// Null for a file that is not a short text in UTF-8, which is better left to the server.
async function plainTextOf(file, extension) {
  const isShort = ["txt", "md", "markdown"].includes(extension) && file.size <= LONGEST_PART;
  if (!isShort && extension !== "ssml") return null;
  const text = await file.text();
  return /[\0\uFFFD]/.test(text) || !text.trim() ? null : text;
}

async function open(file) {
  const extension = file.name.split(".").at(-1).toLowerCase();
  const text = await plainTextOf(file, extension);
  tell("status", `Reading ${file.name}…`);
  const book = text ? null : await readDocument(file, MARKUPS[extension]);
  if (book?.chapters.length === 0) throw new Error(`${file.name} has no words`);
  closeDocument();
  if (book) {
    parts = book.chapters.flatMap(partsOf);
    $("book").textContent = [book.title || file.name, book.author].filter(Boolean).join(", by ");
    $("chapter").replaceChildren(...parts.map(({ label }, i) => new Option(label, i)));
    $("chapter").value = Math.max(0, parts.findIndex((part) => !part.isLeftOut));
    $("chapters").hidden = parts.length === 1;
    showChapter();
  } else {
    showText(text);
  }
  const warnings = (book?.warnings ?? []).map((warning) => ` Warning: ${warning}.`).join("");
  tell("status", `Opened ${file.name}.${warnings}`);
  $("speak").focus();
}

export const openDocument = attempt("status", open);

pickFiles($("open"), $("document-file"), openDocument);
$("chapter").onchange = showChapter;
$("text").oninput = () => {
  closeDocument();
  remember("text", $("text").value);
};
