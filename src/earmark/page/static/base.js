// Elements, requests and messages. Users' text only ever becomes text nodes.

const SVG_TAGS = new Set(["svg", "path", "line", "rect"]);

export function h(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "hue") element.style.setProperty("--hue", value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const address = (route, query = {}) => `api/${route}?${new URLSearchParams(query)}`;

export class Refusal extends Error {
  constructor({ error, kind, hint }) {
    super(error[0].toUpperCase() + error.slice(1) + (error.endsWith(".") ? "" : "."));
    Object.assign(this, { kind, hint });
  }
}

export async function ask(route, query, body) {
  const response = await fetch(address(route, query), body === undefined ? {} : { method: "POST", body }).catch(() => {
    throw new Refusal({ error: "the review server has stopped. Start it again, and open its new address" });
  });
  const answer = await response.json().catch(() => ({ error: "this address is out of date. Open the server's new one" }));
  if (answer.kind === "ArchiveBusyError") {
    showRun(true);
    answer.error = "a run is under way. Try again when it has ended";
  }
  if (!response.ok) throw new Refusal(answer);
  return answer;
}

export function showRun(running) {
  document.getElementById("run").hidden = !running;
}

let saving = null;

// `work` makes a correction and shows its result. Whatever is pressed meanwhile was meant for the old screen.
export async function oneAtATime(work) {
  if (saving) return;
  document.body.ariaBusy = "true";
  saving = work().finally(() => (saving = document.body.ariaBusy = null));
  await saving;
}

export const settled = () => saving?.catch(() => {});

export function correct(action, details = {}) {
  return ask("correct", {}, JSON.stringify({ action, ...details })).catch((error) => {
    error.message = `Not saved. ${error.message}`;
    throw error;
  });
}

export function whoMoved({ moved }) {
  const byLabel = Map.groupBy(Object.keys(moved), (side) => moved[side]);
  const some = (sides) => (sides.length > 3 ? count(sides.length, "side") : sides.join(" and "));
  const sentences = [...byLabel].map(([label, sides]) => `${some(sides)} ${sides.length > 1 ? "are" : "is"} now ${label}.`);
  return sentences.join(" ") || "Nobody moved.";
}

let timer;

export function toast(message, failed = false) {
  const box = document.getElementById("toast");
  Object.assign(box, { textContent: message, hidden: false, className: failed ? "failed" : "" });
  clearTimeout(timer);
  timer = setTimeout(() => (box.hidden = true), failed ? 12000 : 6000);
}

export const figure = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
