// Two samples side by side: one person, or two?

import { ask, correct, h, settled, toast } from "./base.js";
import { aboutCall, chip, percent, sampleButton, stats, timeline } from "./parts.js";
import { play, stop } from "./player.js";

const WHY = {
  "doubtful-call": "These are the two sides of a call whose split is doubtful.",
  "weak-link": "These were linked as one speaker, but not surely.",
  "near-miss": "These are two speakers who were nearly linked.",
  "spot-check": "This link was drawn at random.",
};

function sideCard({ call, id }, key, blind) {
  const side = call.sides.find((own) => own.id === id);
  const owner = sampleButton(id, `sample ${key}`);
  owner.button.classList.add("large");
  // A spot check hides the labels, which would sway the ear.
  const name = blind ? h("span.id", {}, ["First", "Second"][key - 1] + " sample") : chip(side);
  const card = h("div.card", {},
    h("div.lead", {}, owner.button, h("div", {}, name, h("kbd", {}, key), !blind && [h("div.id", {}, call.id), aboutCall(call)])),
    !blind && timeline(call, (own) => own === side).lanes);
  return { owner, card };
}

async function showEstimate(box) {
  const { judged, wrong, low, high } = await ask("estimate");
  const rate = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
  box.replaceChildren(stats({
    "Links judged": judged,
    "Found wrong": wrong,
    "Error estimate": judged ? rate(wrong / judged) : "–",
    "95% interval": judged ? `${rate(low)} to ${rate(high)}` : "–",
  }));
}

async function judging(route, keys, afterAnswer) {
  const box = h("div");
  const [seen, answered] = [new Set(), []];
  const nameOf = (question) => question.sides.map((side) => side.id).sort().join();
  let [waiting, shown] = [[], null];

  async function next() {
    stop();
    shown = null;
    if (!waiting.length) {
      await settled();
      waiting = (await ask(route)).items;
    }
    waiting = waiting.filter((question) => !seen.has(nameOf(question)));
    const question = waiting.shift();
    if (!question) return box.replaceChildren(h("div.card.empty", {}, "Nothing more needs an ear."));
    seen.add(nameOf(question));
    const cards = question.sides.map((side, place) => sideCard(side, String(place + 1), route === "spot_check"));
    cards[0].owner.next = cards[1].owner;
    shown = { question, cards };
    const button = (spec, text, key) => h(spec, { onclick: () => keys[key]() }, text, h("kbd", {}, key.toUpperCase()));
    box.replaceChildren(
      h("p", {}, WHY[question.doubt], question.probability !== null && ` The chance that they are one person is ${percent(question.probability)}.`),
      h("div.pair", {}, cards.map((own) => own.card)),
      h("div.row.answers", {}, button("button.primary", "Same", "s"), button("button.primary", "Different", "d"), button("button", "Not sure", "n"), button("button", "Undo", "u")));
    if (seen.size > 1) play(cards[0].owner, 0);
  }

  async function answer(same) {
    if (!shown) return;
    const { question } = shown;
    const saving = correct("answer", { doubt: question.doubt, sides: question.sides.map((side) => side.id), same });
    answered.push({ question, saving });
    await Promise.all([next(), saving]);
    toast(`Saved: ${(await saving).description}.`);
    await afterAnswer?.();
  }

  async function undo() {
    const last = answered.pop();
    if (!last) return toast("Nothing to undo here. Earlier answers are under Corrections.");
    toast(`Took back: ${(await correct("undo", { number: (await last.saving).number })).description}.`);
    waiting.unshift(...[last.question, shown?.question].filter(Boolean));
    for (const question of waiting) seen.delete(nameOf(question));
    await Promise.all([next(), afterAnswer?.()]);
  }

  Object.assign(keys, {
    s: () => answer(true), d: () => answer(false), n: () => shown && next(), u: undo,
    1: () => shown && play(shown.cards[0].owner, 0), 2: () => shown && play(shown.cards[1].owner, 0),
  });
  await next();
  return box;
}

export async function queue(_, keys) {
  return [h("h1", {}, "Is this one person?"), await judging("queue", keys)];
}

export async function spotCheck(_, keys) {
  const estimate = h("div");
  const [box] = await Promise.all([judging("spot_check", keys, () => showEstimate(estimate)), showEstimate(estimate)]);
  return [h("h1", {}, "Spot check"), h("p.muted", {}, "Judge random links, to learn what share of them are wrong."), estimate, box];
}
