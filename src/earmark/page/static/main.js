import { Refusal, h, settled, toast } from "./base.js";
import { calls, corrections, findVoice, speaker, speakers, voice } from "./browse.js";
import { queue, spotCheck } from "./judge.js";
import { stop } from "./player.js";

const SCREENS = new Map(Object.entries({ speakers, speaker, calls, voice, queue, "spot-check": spotCheck, corrections }));
let keys = {};

async function show() {
  const [, name, argument = ""] = location.hash.split("/");
  const own = (keys = {});
  stop();
  for (const link of document.querySelectorAll("nav a")) {
    const here = link.hash === `#/${["speaker", "voice", undefined].includes(name) ? "speakers" : name}`;
    link.ariaCurrent = here ? "page" : null;
  }
  await settled();
  const parts = await (SCREENS.get(name) ?? speakers)(decodeURIComponent(argument), own).catch(({ message }) => [h("div.card.empty", {}, message)]);
  if (keys === own) document.querySelector("main").replaceChildren(...parts.flat().filter(Boolean));
}

addEventListener("hashchange", show);
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  toast(event.reason.message, true);
});
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  keys[event.key.toLowerCase()]?.();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") findVoice(event.dataTransfer.files[0]);
  });
}
show();
