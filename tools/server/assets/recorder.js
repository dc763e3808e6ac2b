// Recordings, from the microphone or a file.

import { wavOf } from "./player.js";

// Browsers and phones record WebM and MP4, which the server reads only if it has FFmpeg. So the
// page decodes those itself, and the rest goes as it is.
export async function readable(file, rate) {
  const start = new TextDecoder("latin1").decode(await file.slice(0, 8).arrayBuffer());
  if (!start.startsWith("\x1aE") && !start.endsWith("ftyp")) return file;
  const sound = await new OfflineAudioContext(1, 1, rate)
    .decodeAudioData(await file.arrayBuffer())
    .catch(() => Promise.reject(new Error("this browser finds no sound in the file; try WAV or MP3")));
  const channels = Array.from({ length: sound.numberOfChannels }, (_, i) => sound.getChannelData(i));
  const samples = new Int16Array(sound.length).map((_, at) => {
    const mean = channels.reduce((sum, channel) => sum + channel[at], 0) / channels.length;
    return Math.round(32767 * Math.max(-1, Math.min(1, mean)));
  });
  return wavOf(samples, rate);
}

// Starts to record. `file` is a promise of the recording, kept once stop() is called.
async function record(seconds) {
  if (!navigator.mediaDevices) throw new Error("recording needs HTTPS or localhost; choose a file");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`the microphone cannot be used (${error.message}); allow it, or choose a file`);
  });
  const recorder = new MediaRecorder(microphone);
  const file = new Promise((resolve) => {
    recorder.ondataavailable = (event) => {
      for (const track of microphone.getTracks()) track.stop();
      resolve(event.data);
    };
  });
  const stop = () => recorder.state === "recording" && recorder.stop();
  recorder.start();
  setTimeout(stop, 1000 * seconds);
  return { file, stop };
}

// Makes the action of a button that starts a recording of at most so many seconds, and then stops it.
export function recordButton(button, seconds, { onStart, onEnd }) {
  let recording; // while the microphone is on
  return async () => {
    if (recording) return (await recording).stop();
    let file;
    try {
      const started = await (recording = record(seconds));
      button.textContent = "Stop recording";
      onStart();
      file = await started.file;
    } finally {
      recording = undefined;
      button.textContent = "Record";
    }
    await onEnd(file);
  };
}
