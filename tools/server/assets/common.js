// What the page's parts share. Text from the user or the server only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function tell(where, message, isError = false) {
  $(where).textContent = message;
  $(where).classList.toggle("error", isError);
}

// Makes a listener of an action, and shows its failure in the status line `where`.
export const attempt = (where, action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await action(event);
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.status !== 401) return tell(where, `Failed: ${error.message}.`, true);
    const isWrong = event?.target === $("key-form");
    tell(where, isWrong ? "That is not this server's key." : "This server needs its API key.", isWrong);
    $("key-form").hidden = false;
    $("key").focus();
  }
};

// A browser may forbid storage or have no room, and the page then only forgets.
export function remember(name, value) {
  try {
    localStorage.setItem(`utter.${name}`, JSON.stringify(value));
  } catch {}
}

export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`utter.${name}`));
  } catch {
    return null;
  }
}

// Chooses the option with that value, if there is one.
export function choose(select, value) {
  if ([...select.options].some((option) => option.value === value)) select.value = value;
}

// Gives a list the choice that it last had, and keeps its later ones.
export function keepChoice(select) {
  choose(select, recall(select.id));
  select.addEventListener("change", () => remember(select.id, select.value));
}

// Makes a button open a hidden file input. The same file may be chosen twice.
export function pickFiles(button, input, take) {
  button.onclick = () => input.click();
  input.onchange = () => {
    const [file] = input.files;
    input.value = "";
    if (file) take(file);
  };
}

export function showRecording(audio, file) {
  URL.revokeObjectURL(audio.src);
  Object.assign(audio, { src: URL.createObjectURL(file), hidden: false });
}

export function save(file, name) {
  const href = URL.createObjectURL(file);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
