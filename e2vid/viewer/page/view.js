const $ = (id) => document.getElementById(id);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const STATUS = {
  playing: "Playing", paused: "Paused", seeking: "Seeking…", loading: "Loading the model…",
  live: "Live", waiting: "Waiting for events", ended: "Ended", broken: "Failed", closed: "Disconnected",
};
const RATE_S = 0.5; // the figures are means over this long

const socket = new WebSocket(new URL("socket", location.href.replace("http", "ws")));
const ask = (request) => socket.send(JSON.stringify(request));
const facts = {};
let decoding = [];
let drawing = Promise.resolve();
let frames = [];
let dragging = false;

socket.onmessage = ({ data }) => {
  if (data instanceof Blob) return decoding.push(createImageBitmap(data));
  const pictures = decoding.splice(0);
  drawing = drawing.then(async () => {
    const [events, image] = await Promise.all(pictures);
    update(JSON.parse(data));
    if (image) {
      draw($("events"), events);
      draw($("image"), image);
      frames.push({ rate: facts.rate, delay: facts.delay });
    }
    // A hidden page has no animation frames, so it is sent nothing.
    requestAnimationFrame(() => ask({ drawn: Math.round($("image").clientWidth * devicePixelRatio) }));
  });
};
socket.onclose = () => drawing.then(() => update({
  status: "closed", loading: false, message: "The connection to e2vid view is lost. If it is still running, reload this page.",
}));

function draw(canvas, bitmap) {
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
}

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function update(changed) {
  Object.assign(facts, changed);
  if (changed.name) showSource();
  if (changed.rates) showTimeline();
  if (changed.settings || changed.message) showSettings();
  const status = facts.loading ? "loading" : facts.status;
  if (document.body.dataset.status !== status) showStatus(status);
  write("message", facts.message);
  write("command", facts.command);
  if (!facts.live && facts.rates) {
    write("time", `${seconds(Math.min(facts.time, facts.duration))} / ${seconds(facts.duration)} s`);
    if (!dragging) $("seek").value = facts.time;
  }
}

function seconds(value) {
  return value.toFixed(facts.duration < 0.1 || facts.settings.slow_motion > 30 ? 5 : 3);
}

function showSource() {
  const { name, width, height } = facts;
  document.title = `${name} – e2vid view`;
  write("name", name);
  write("size", `${width} × ${height}`);
  document.body.style.setProperty("--aspect", width / height);
  $("model").replaceChildren(...facts.models.map((model) => new Option(model, model)));
  $("transport").hidden = $("speed").hidden = facts.live;
}

function showStatus(status) {
  document.body.dataset.status = status;
  write("status", STATUS[status]);
  if (status !== "seeking") $("play").ariaLabel = status === "playing" ? "Pause" : "Play";
  $("controls").disabled = status === "closed";
  $("model").disabled = facts.live && ["ended", "broken"].includes(status);
}

function showTimeline() {
  const peak = Math.max(1, ...facts.rates);
  $("graph").setAttribute("viewBox", `0 0 ${facts.rates.length} 1`);
  $("rates").setAttribute("d", `M0 1${facts.rates.map((rate, bin) => `V${1 - 0.7 * rate / peak}H${bin + 1}`).join("")}V1z`);
  write("peak", `peak ${compact.format(peak)} events/s`);
  $("seek").max = facts.duration;
}

function showSettings() {
  const { tone, ...values } = facts.settings;
  $("tone").checked = tone === "auto";
  for (const [id, value] of Object.entries(values)) if (!dragging) $(id).value = value;
  for (const output of document.querySelectorAll("output")) output.value = values[output.htmlFor].toFixed(2);
}

setInterval(() => {
  const moving = ["live", "playing"].includes(facts.status) && frames.length;
  const mean = (name) => moving ? frames.reduce((sum, frame) => sum + (frame[name] ?? 0), 0) / frames.length : facts[name] ?? 0;
  write("rate", compact.format(Math.round(mean("rate"))));
  write("fps", moving ? String(frames.length / RATE_S) : "–");
  write("delay", moving ? `${Math.round(1000 * mean("delay"))} ms` : "–");
  write("shed", compact.format(facts.shed ?? 0));
  $("shed").classList.toggle("warning", facts.shed > 0);
  frames = [];
}, 1000 * RATE_S);

$("play").onclick = () => ask({ play: $("play").ariaLabel === "Play" });
$("back").onclick = () => ask({ step: -1 });
$("forward").onclick = () => ask({ step: 1 });
$("seek").oninput = () => ask({ seek: $("seek").valueAsNumber });
$("model").onchange = () => ask({ model: $("model").value });
$("tone").onchange = () => ask({ tone: $("tone").checked ? "auto" : "none" });
for (const id of ["slow_motion", "contrast", "gamma"]) $(id).oninput = () => ask({ [id]: Number($(id).value) });
$("save").onclick = () => {
  const download = `${facts.name.replace(/\.\w+$/, "")}_${(facts.time ?? 0).toFixed(6)}.png`;
  Object.assign(document.createElement("a"), { href: "frame.png", download }).click();
};
$("copy").onclick = async () => {
  await navigator.clipboard.writeText(facts.command);
  write("copy", "Copied");
  setTimeout(() => write("copy", "Copy"), 1500);
};
onpointerdown = ({ target }) => { dragging = target.type === "range"; };
onpointerup = onpointercancel = () => { dragging = false; };
onkeydown = (event) => {
  const button = { " ": "play", ArrowLeft: "back", ArrowRight: "forward" }[event.key];
  const taken = event.target.matches(event.key === " " ? "button, select, #tone" : "select, label input");
  if (button && !taken && !facts.live && !event.altKey && !event.metaKey) {
    event.preventDefault();
    $(button).click();
  }
};
