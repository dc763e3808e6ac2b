// Plays 16-bit mono sound while it is still arriving, and draws it. Positions are in samples.

const PEAK_SPAN = 256; // samples
const LEAD = 0.08; // seconds from scheduling a block to its sound
const AHEAD = 3; // seconds kept scheduled, which outlast a hidden tab's slow timers

export class Player {
  samples = new Int16Array(0);
  length = 0;
  isWhole = false;
  isPlaying = false;
  #peaks = [];
  #context;
  #sources = new Set();
  #scheduled = 0; // the position up to which the context has been given sound
  #start = 0; // where the present unbroken run began
  #origin = 0; // the context's frame at which position 0 would have sounded, in that run

  // Call it from a click or a key, or a browser may keep it silent. A context at the sound's own
  // rate joins blocks without clicks.
  constructor(rate) {
    this.rate = rate;
    this.#context = new AudioContext({ sampleRate: rate });
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // past an iPhone's switch
  }

  get position() {
    if (!this.isPlaying) return this.#scheduled;
    const played = Math.round(this.#context.currentTime * this.rate) - this.#origin;
    return Math.min(Math.max(played, this.#start), this.#scheduled);
  }

  append(block) {
    if (this.length + block.length > this.samples.length) {
      const larger = new Int16Array(2 * (this.length + block.length));
      larger.set(this.samples);
      this.samples = larger;
    }
    this.samples.set(block, this.length);
    for (const sample of block) {
      const span = Math.floor(this.length++ / PEAK_SPAN);
      this.#peaks[span] = Math.max(this.#peaks[span] ?? 0, Math.abs(sample) / 32768);
    }
    this.#schedule();
  }

  end() {
    this.isWhole = true;
    this.#schedule();
  }

  play() {
    if (this.isWhole && this.#scheduled === this.length) this.seek(0);
    this.isPlaying = true;
    this.#context.resume();
    this.#schedule();
  }

  pause() {
    const position = this.position;
    this.isPlaying = false;
    this.seek(position);
  }

  seek(position) {
    for (const source of this.#sources) source.stop();
    this.#sources.clear();
    this.#start = this.#scheduled = Math.min(Math.max(Math.round(position), 0), this.length);
    this.#schedule();
  }

  close() {
    this.pause();
    if (this.#context.state !== "closed") this.#context.close();
    if (navigator.audioSession) navigator.audioSession.type = "auto";
  }

  #schedule() {
    if (!this.isPlaying) return;
    const now = Math.round(this.#context.currentTime * this.rate);
    if (this.#sources.size === 0 || this.#origin + this.#scheduled < now) {
      this.#start = this.#scheduled;
      this.#origin = now + Math.round(LEAD * this.rate) - this.#start;
    }
    while (this.#scheduled < Math.min(this.length, now - this.#origin + AHEAD * this.rate))
      this.#scheduleBlock(Math.min(this.length - this.#scheduled, this.rate));
    if (this.isWhole && this.#sources.size === 0) this.isPlaying = false;
  }

  #scheduleBlock(length) {
    const buffer = this.#context.createBuffer(1, length, this.rate);
    const block = this.samples.subarray(this.#scheduled, this.#scheduled + length);
    buffer.copyToChannel(Float32Array.from(block, (sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.onended = () => this.#sources.delete(source) && this.#schedule();
    source.connect(this.#context.destination);
    source.start((this.#origin + this.#scheduled) / this.rate);
    this.#sources.add(source);
    this.#scheduled += length;
  }

  draw(canvas) {
    const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
    const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
    const pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const [heard, ahead] = ["--accent", "--edge"].map((name) => style.getPropertyValue(name));
    const step = Math.round(4 * devicePixelRatio);
    const spansInPixel = this.#peaks.length / width;
    const cursor = (width * this.position) / this.length;
    for (let x = 0; x < width; x += step) {
      let peak = 0;
      for (let span = Math.floor(x * spansInPixel); span < (x + step) * spansInPixel; span++)
        peak = Math.max(peak, this.#peaks[span] ?? 0);
      const bar = Math.max(peak * height, devicePixelRatio);
      pen.fillStyle = x < cursor ? heard : ahead;
      pen.fillRect(x, (height - bar) / 2, 0.7 * step, bar);
    }
  }
}

export function wavOf(samples, rate) {
  const text = (letters) => new TextEncoder().encode(letters);
  const words = (...values) => new Uint32Array(values);
  const halves = (...values) => new Uint16Array(values);
  const form = [text("fmt "), words(16), halves(1, 1), words(rate, 2 * rate), halves(2, 16)];
  const data = [text("data"), words(samples.byteLength), samples];
  const start = [text("RIFF"), words(36 + samples.byteLength), text("WAVE")];
  return new Blob([...start, ...form, ...data], { type: "audio/wav" });
}
