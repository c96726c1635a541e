// Two samples side by side: one person, or two?

import { ask, correct, figure, h, oneAtATime, toast, whoMoved } from "./base.js";
import { aboutCall, callLink, chip, percent, sampleButton, stats, timeline } from "./parts.js";
import { play, stop } from "./player.js";

const WHY = {
  "doubtful-call": "These are the two sides of a call whose split is doubtful. Open the call to correct its turns.",
  "one-voice": "Only one voice was found in this call. Is it the same person throughout? If not, the call is split again in two.",
  "weak-link": "These were linked as one speaker, but not surely.",
  "mixed-speaker": "This speaker has already proved to hold someone else.",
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
    h("div.lead", {}, owner.button, h("div", {}, name, h("kbd", {}, key), !blind && [h("div", {}, callLink(call.id)), aboutCall(call)])),
    !blind && timeline(call, (own) => own === side).lanes);
  return { owner, card };
}

function callCard({ call }) {
  const { owner, lanes } = timeline(call);
  owner.button.classList.add("large");
  const card = h("div.card", {}, h("div.lead", {}, owner.button, h("div", {}, callLink(call.id), h("kbd", {}, "1"), aboutCall(call))), lanes);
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
  const [skipped, answered] = [new Set(), []];
  const idsOf = (question) => question.sides.map((side) => side.id);
  const nameOf = (question) => idsOf(question).sort().join();
  let shown = null;

  // Each answer may settle other questions, so the next one is asked for afresh.
  async function next(wanted) {
    const { items, total } = await ask(route, { count: skipped.size + 1 });
    const question = wanted ?? items.find((own) => !skipped.has(nameOf(own)));
    const wasShown = shown;
    stop();
    shown = null;
    if (!question) return box.replaceChildren(h("div.card.empty", {}, total ? `Only the ${figure(total)} that you were not sure of are left.` : "Nothing more needs an ear."));
    const cards = question.doubt === "one-voice"
      ? [callCard(question.sides[0])]
      : question.sides.map((side, place) => sideCard(side, String(place + 1), route === "spot_check"));
    cards[0].owner.next = cards[1]?.owner;
    shown = { question, cards };
    const button = (spec, text, key) => h(spec, { onclick: () => keys[key]() }, text, h("kbd", {}, key.toUpperCase()));
    box.replaceChildren(
      h("p.muted.count", {}, `${figure(Math.max(total - skipped.size, 1))} left`),
      h("p", {}, WHY[question.doubt], question.probability !== null && ` The chance that they are one person is ${percent(question.probability)}.`),
      h("div.pair", {}, cards.map((own) => own.card)),
      h("div.row.answers", {}, button("button.primary", "Same", "s"), button("button.primary", "Different", "d"), button("button", "Not sure", "n"), button("button", "Undo", "u")));
    if (wasShown) play(cards[0].owner, 0);
  }

  async function answer(same) {
    if (!shown) return;
    const { question } = shown;
    const done = await correct("answer", { doubt: question.doubt, sides: idsOf(question), same });
    if (!answered.some((own) => own.number === done.number)) answered.push({ question, number: done.number });
    await Promise.all([next(), afterAnswer?.()]).finally(() => toast(`Saved: ${done.description}. ${whoMoved(done)}`));
  }

  async function skip() {
    if (shown) skipped.add(nameOf(shown.question));
    await next();
  }

  async function undo() {
    if (!answered.length) return toast("Nothing to undo here. Earlier answers are under Corrections.");
    const done = await correct("undo", { number: answered.at(-1).number });
    await Promise.all([next(answered.pop().question), afterAnswer?.()]);
    toast(`Took back: ${done.description}. ${whoMoved(done)}`);
  }

  Object.assign(keys, {
    s: () => oneAtATime(() => answer(true)), d: () => oneAtATime(() => answer(false)),
    n: () => oneAtATime(skip), u: () => oneAtATime(undo),
    1: () => shown && play(shown.cards[0].owner, 0), 2: () => shown && play(shown.cards.at(-1).owner, 0),
  });
  await next();
  return box;
}

export async function queue({ keys }) {
  return [h("h1", {}, "Is this one person?"), await judging("queue", keys)];
}

export async function spotCheck({ keys }) {
  const estimate = h("div");
  const [box] = await Promise.all([judging("spot_check", keys, () => showEstimate(estimate)), showEstimate(estimate)]);
  return [h("h1", {}, "Spot check"), h("p.muted", {}, "Judge random links, to learn what share of them are wrong."), estimate, box];
}
