// What several screens show.

import { ask, clock, count, figure, h } from "./base.js";
import { keep, kept } from "./place.js";
import { play, playButton } from "./player.js";

export const speakerAddress = (label) => `#/speaker/${encodeURIComponent(label)}`;
export const callLink = (id) => h("a.id", { href: `#/call/${encodeURIComponent(id)}` }, id);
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

export function aboutCall(call, instead) {
  const sure = call.checked ? "checked" : call.sides.length ? `${percent(call.confidence)} sure` : call.status;
  const notes = [call.duplicate_of && `duplicate of ${call.duplicate_of}`, call.sides.length && call.reason].filter(Boolean);
  const fields = Object.entries(call.log).filter(([, value]) => value && value !== call.account);
  const title = fields.map((field) => field.join(": ")).join("\n");
  return h("div.muted.small", {},
    h("div", {}, `${clock(call.seconds)} · `, instead ?? h(`span.${call.status}`, {}, sure), notes.map((note) => ` · ${note}`)),
    call.account && h("div.account", {}, `Account ${call.account}`),
    fields.length && h("div.fields", { title }, fields.map(([, value]) => value).join(" · ")));
}

export function callRow(call, { before, after, standsOut, instead } = {}) {
  const { owner, lanes } = timeline(call, standsOut);
  return h("div.call", {},
    h("div.lead", {}, before, call.sides.length && owner.button, h("div", {}, callLink(call.id), aboutCall(call, instead), after?.(owner))),
    call.sides.length ? lanes : h("div.muted", {}, call.reason));
}

export const cards = () => Array(2).fill(h("div.card"));

// A list that is fetched a page at a time. A slow answer to an old query is dropped.
export function pagedList({ fetch, frame = cards, row, nothing, heading }) {
  const box = h("div");
  let latest;
  async function load(query = {}) {
    const own = (latest = {});
    const [card, rows] = frame();
    const more = h("button.more", { onclick: () => page().then(() => keep({ shown: start })) });
    let start = 0;
    async function page(window) {
      more.disabled = true;
      const answer = await fetch({ ...query, start, ...window }).catch((error) => ({ error, items: [] }));
      if (latest !== own) return;
      rows.append(...answer.items.map(row));
      start += answer.items.length;
      Object.assign(more, { disabled: false, hidden: !(start < answer.total), textContent: `Show more (${figure(answer.total - start)} left)` });
      const above = heading && !answer.error && h("p.muted.count", {}, heading(answer));
      box.replaceChildren(...(start ? [above, card, more] : [h("div.card.empty", {}, answer.error?.message ?? nothing)]).filter(Boolean));
      return answer;
    }
    return page(kept().shown && { count: kept().shown });
  }
  return { box, load };
}

export const from = (route) => (query) => ask(route, query);

export function callList(options = () => ({})) {
  const heading = ({ total }) => count(total, "call");
  return pagedList({ fetch: from("calls"), row: (call) => callRow(call, options(call)), nothing: "No call matches.", heading });
}
