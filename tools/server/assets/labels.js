// Plain words for languages, voices and settings, and something for each language to say.

const languageNames = new Intl.DisplayNames(["en"], { type: "language" });
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A model's files may name a language in any way.
export function languageLabel(code) {
  try {
    return languageNames.of(code.replace("_", "-"));
  } catch {
    return code;
  }
}

// Piper's models are named as en_GB-cori-high, and Kokoro's voices as bf_emma.
export function voiceLabel(model, { id, type, language = model.languages[0] }) {
  if (type === "audio_sample") return `${id} (cloned)`;
  const clones = model.abilities.includes("clone");
  const kokoro = model.family === "kokoro" && id.match(/^.([fm])_(.+)$/);
  const piper = id === model.id && id.match(/^[a-z]+_[A-Z]+-([^-]+)-([a-z_]+)$/);
  const name = kokoro?.[2] ?? piper?.[1] ?? (clones ? "a new voice each time" : id);
  const traits = [
    language && languageLabel(language),
    kokoro && { f: "female", m: "male" }[kokoro[1]],
    piper && piper[2] !== "medium" && `${piper[2].replace("x_", "very ")} quality`,
  ].filter(Boolean);
  const words = name === "ljspeech" ? "LJ Speech" : capitalised(name.replaceAll("_", " "));
  const title = /^\d+$/.test(name) ? `Speaker ${name}` : words;
  return traits.length ? `${title} (${traits.join(", ")})` : title;
}

// A label; and for a slider, the end of the range that sounds well and the words for both ends.
const SETTINGS = {
  volume: ["Volume", 2, "silent", "loud"],
  sentence_silence: ["Sentence pause", 2, "none", "2 seconds"],
  noise_scale: ["Expression", 1.2, "flat", "lively"],
  "kokoro.noise_scale": ["Breath", 2, "none", "much"],
  noise_w: ["Rhythm", 1.5, "even", "varied"],
  temperature: ["Variety", 2.5, "safe", "daring"],
  ar_temperature: ["Variety", 1.5, "safe", "daring"],
  cfg_scale: ["Closeness to the text", 6, "loose", "strict"],
  cfg_strength: ["Closeness to the text", 6, "loose", "strict"],
  language: ["Language of the text"],
  seed: ["Take number"],
  length_scale: ["Length of each sound"],
  preset: ["Quality"],
  modality: ["Method"],
  top_k: ["Sounds to choose among"],
  top_p: ["Share of sounds to choose among"],
  min_p: ["Least likelihood of a sound"],
  repetition_penalty: ["Avoidance of repeats"],
  max_tokens: ["Longest piece"],
  max_mel_tokens: ["Longest piece"],
  max_duration: ["Longest piece"],
  batch_size: ["Pieces at once"],
  input_prompt_length: ["Seconds of the voice to use"],
  num_autoregressive_samples: ["Takes to choose from"],
  diffusion_iterations: ["Steps of refining"],
  max_steps: ["Steps of refining"],
};

export function settingLabel(model, name) {
  const known = SETTINGS[`${model.family}.${name}`] ?? SETTINGS[name];
  const [label, most, low, high] = known ?? [capitalised(name.replaceAll("_", " "))];
  return { label, slider: most && { most, low, high } };
}

export const OPENING_TEXT =
  "The ferry left the harbour at 6:15, while the town was still asleep. A ticket cost $3.40, " +
  "and nobody on board said much. Would they reach the island before the rain?";

const SAMPLES = {
  en: "Hello! This is how I sound when I read to you.",
  de: "Hallo! So klinge ich, wenn ich dir etwas vorlese.",
  es: "¡Hola! Así suena mi voz cuando te leo un texto.",
  fr: "Bonjour ! Voici ma voix quand je vous lis un texte.",
  hi: "नमस्ते! यह मेरी आवाज़ है।",
  it: "Ciao! Questa è la mia voce quando ti leggo un testo.",
  nl: "Hallo! Zo klink ik als ik je iets voorlees.",
  pl: "Dzień dobry! Tak brzmi mój głos.",
  pt: "Olá! Esta é a minha voz quando leio um texto.",
  ru: "Здравствуйте! Так звучит мой голос.",
  sv: "Hej! Så här låter jag när jag läser för dig.",
  uk: "Вітаю! Так звучить мій голос.",
  zh: "你好！这是我的声音。",
};
const COUNTING = "1, 2, 3, 4, 5, 6, 7."; // in any language

export const sampleText = (language = "en") => SAMPLES[language.split(/[-_]/)[0]] ?? COUNTING;
export const isSample = (text) => [OPENING_TEXT, COUNTING, ...Object.values(SAMPLES)].includes(text);
