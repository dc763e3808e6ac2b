// Recordings for cloning, from the microphone or a file.

import { wavOf } from "./player.js";

const RATE = 48000;
const LONGEST = 60; // seconds

// Browsers and phones record WebM and MP4, which the server reads only if it has FFmpeg. So the
// page decodes those itself, and the rest goes as it is.
export async function readable(file) {
  const start = new TextDecoder("latin1").decode(await file.slice(0, 8).arrayBuffer());
  if (!start.startsWith("\x1aE") && !start.endsWith("ftyp")) return file;
  const sound = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await file.arrayBuffer());
  const channels = Array.from({ length: sound.numberOfChannels }, (_, i) => sound.getChannelData(i));
  const samples = new Int16Array(sound.length).map((_, at) => {
    const mean = channels.reduce((sum, channel) => sum + channel[at], 0) / channels.length;
    return Math.round(32767 * Math.max(-1, Math.min(1, mean)));
  });
  return wavOf(samples, RATE);
}

// Starts to record. `file` is a promise of the recording, kept once stop() is called.
export async function record() {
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
  setTimeout(stop, 1000 * LONGEST);
  return { file, stop };
}
