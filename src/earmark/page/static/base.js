// Elements, requests and messages. Users' text only ever becomes text nodes.

const SVG_TAGS = new Set(["svg", "path", "line"]);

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

export class Refusal extends Error {}

export async function ask(route, query, body) {
  const response = await fetch(address(route, query), body === undefined ? {} : { method: "POST", body }).catch(() => {
    throw new Refusal("The server has stopped: run 'earmark review' again.");
  });
  const answer = await response.json().catch(() => ({ error: "Open the address that 'earmark review' last printed." }));
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

let corrections = Promise.resolve();

// One after another, so that quick answers and an undo keep their order.
export function correct(action, details = {}) {
  const done = corrections.then(() => ask("correct", {}, JSON.stringify({ action, ...details })));
  corrections = done.catch(() => {});
  return done;
}

export const settled = () => corrections;

let timer;

export function toast(message, failed = false) {
  const box = document.getElementById("toast");
  Object.assign(box, { textContent: message, hidden: false, className: failed ? "failed" : "" });
  clearTimeout(timer);
  timer = setTimeout(() => (box.hidden = true), failed ? 12000 : 3500);
}

export const figure = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
