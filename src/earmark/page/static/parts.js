// What several screens show.

import { ask, clock, figure, h } from "./base.js";
import { play, playButton } from "./player.js";

export const speakerAddress = (label) => `#/speaker/${encodeURIComponent(label)}`;
export const chip = ({ label, hue }) => h("a.chip", { hue, href: speakerAddress(label), title: label }, label);
export const sampleButton = (side, label) => playButton("sample", { side }, `Play ${label}`);

export const percent = (chance) => (chance === null ? "" : `${Math.round(100 * chance)}%`);

function linkChance({ link_probability: chance }) {
  const title = chance === null ? "Linked to no other call" : "The probability that this side belongs with the rest of its speaker";
  return h(`span.small.${chance !== null && chance < 0.9 ? "doubtful" : "muted"}`, { title }, percent(chance));
}

export function stats(values) {
  const shown = (value) => (typeof value === "number" ? figure(value) : value);
  return h("dl.stats", {}, Object.entries(values).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, shown(value)))));
}

// A call's lanes, which play from where they are clicked. `standsOut` may single out some sides.
export function timeline(call, standsOut = () => true) {
  const heads = call.sides.map(() => h("line", { y1: 0, y2: 2, x1: -9, x2: -9 }));
  const owner = playButton("audio", { call: call.id }, `Play ${call.id}`, (seconds) => {
    for (const head of heads) for (const end of ["x1", "x2"]) head.setAttribute(end, seconds === null ? -9 : (400 * seconds) / call.seconds);
  });
  const seek = ({ currentTarget, clientX }) => {
    const box = currentTarget.getBoundingClientRect();
    play(owner, (call.seconds * (clientX - box.left)) / box.width);
  };
  const lanes = call.sides.flatMap((side, place) => [
    chip(side),
    h(standsOut(side, place) ? "svg" : "svg.faint", { hue: side.hue, viewBox: "0 0 400 2", preserveAspectRatio: "none", onclick: seek }, h("path", { d: side.outline }), heads[place]),
    linkChance(side),
  ]);
  return { owner, lanes: h("div.lanes", {}, lanes) };
}

export function aboutCall(call) {
  const sure = call.sides.length ? `${Math.round(100 * call.confidence)}% sure` : call.status;
  const notes = [call.duplicate_of && `duplicate of ${call.duplicate_of}`, call.sides.length && call.reason].filter(Boolean);
  const fields = Object.entries(call.log).filter(([, value]) => value);
  const title = fields.map((field) => field.join(": ")).join("\n");
  return h("div.muted.small", {},
    h("div", {}, `${clock(call.seconds)} · `, h(`span.${call.status}`, {}, sure), notes.map((note) => ` · ${note}`)),
    fields.length && h("div.clipped", { title }, fields.map(([, value]) => value).join(" · ")));
}

export function callRow(call, { before, after, standsOut } = {}) {
  const { owner, lanes } = timeline(call, standsOut);
  return h("div.call", {},
    h("div.lead", {}, before, call.sides.length && owner.button, h("div", {}, h("div.id", {}, call.id), aboutCall(call), after?.(owner))),
    call.sides.length ? lanes : h("div.muted", {}, call.reason));
}

// A list that is fetched a page at a time. A slow answer to an old query is dropped.
export function pagedList(route, frame, row, nothing) {
  const box = h("div");
  let latest;
  async function load(query) {
    const own = (latest = {});
    const [card, rows] = frame();
    const more = h("button.more", { onclick: () => page() });
    let start = 0;
    async function page() {
      more.disabled = true;
      const { total, items } = await ask(route, { ...query, start }).catch((error) => ({ total: error, items: [] }));
      if (latest !== own) return;
      rows.append(...items.map(row));
      start += items.length;
      Object.assign(more, { disabled: false, hidden: !(start < total), textContent: `Show more (${figure(total - start)} left)` });
      box.replaceChildren(...(start ? [card, more] : [h("div.card.empty", {}, total.message ?? nothing)]));
    }
    await page();
  }
  return { box, load };
}

export function callList(options = () => ({})) {
  const frame = () => Array(2).fill(h("div.card"));
  return pagedList("calls", frame, (call) => callRow(call, options(call)), "No call matches.");
}
