import { alerts } from "./alerts.js";
import { Refusal, ask, h, settled, showRun, toast } from "./base.js";
import { calls, corrections, findVoice, speaker, speakers, voice } from "./browse.js";
import { call } from "./call.js";
import { queue, spotCheck } from "./judge.js";
import { keep, kept, onRedraw, parseAddress } from "./place.js";
import { stop } from "./player.js";

const SCREENS = new Map(Object.entries({ speakers, speaker, calls, call, alerts, voice, queue, "spot-check": spotCheck, corrections }));
const TABS = { speaker: "speakers", voice: "speakers", call: "calls" };
const POLL_MILLISECONDS = 2000;
let [keys, drawing] = [{}, true];

async function draw() {
  const { name = "speakers", argument, filters } = parseAddress();
  const [own, { scroll = 0 }] = [(keys = {}), kept()];
  drawing = true;
  stop();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${TABS[name] ?? name}` ? "page" : null;
  const parts = await (SCREENS.get(name) ?? speakers)({ argument, filters, keys: own }).catch(({ message }) => [h("div.card.empty", {}, message)]);
  if (keys !== own) return;
  document.querySelector("main").replaceChildren(...parts.flat().filter(Boolean));
  scrollTo(0, scroll);
  drawing = false;
}

async function watchForRun() {
  showRun((await ask("running").catch(() => ({}))).running);
  setTimeout(watchForRun, POLL_MILLISECONDS);
}

history.scrollRestoration = "manual";
onRedraw(draw);
addEventListener("hashchange", async () => {
  drawing = true;
  await settled();
  await draw();
});
for (const type of ["scrollend", "click"]) addEventListener(type, () => drawing || keep({ scroll: scrollY }), true);
// The second click of a double click would land on whatever the first one brought.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  toast(event.reason.message, true);
});
addEventListener("keydown", (event) => {
  const action = keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(event);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") findVoice(event.dataTransfer.files[0]);
  });
}
draw();
watchForRun();
