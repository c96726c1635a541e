// The speakers, one speaker, the calls and the corrections.

import { ask, clock, correct, count, figure, h, toast } from "./base.js";
import { callList, callRow, chip, pagedList, percent, sampleButton, speakerAddress, stats } from "./parts.js";
import { play } from "./player.js";

const again = () => dispatchEvent(new Event("hashchange"));

function partners(speaker) {
  const left = speaker.partners - speaker.talked_to.length;
  return h("div.chips", {}, speaker.talked_to.map(chip), left > 0 && h("span.muted.small", {}, `and ${figure(left)} more`));
}

const kind = (speaker) => (speaker.recording ? "a recording" : speaker.role);

function speakerRow(speaker) {
  return h("tr", {},
    h("td", {}, h("div.lead", {}, sampleButton(speaker.sample, speaker.label).button, chip(speaker), h("span.muted.small.wide", {}, kind(speaker)))),
    h("td.number", {}, figure(speaker.calls)), h("td.number", {}, speaker.talk), h("td.number", {}, percent(speaker.weakest_link)),
    h("td.wide", {}, partners(speaker)));
}

function speakerTable() {
  const rows = h("tbody");
  const titles = h("tr", {}, h("th", {}, "Speaker"), h("th.number", {}, "Calls"), h("th.number", {}, "Talk time"), h("th.number", {}, "Weakest link"),
    h("th.wide", {}, "Talked to"));
  return [h("div.card", {}, h("table", {}, h("thead", {}, titles), rows)), rows];
}

export async function speakers() {
  const list = pagedList("speakers", speakerTable, speakerRow, "Nobody has that name or id.");
  const [about] = await Promise.all([ask("overview"), list.load({})]);
  document.title = `${about.title} · earmark`;
  const picker = h("input", { type: "file", onchange: () => findVoice(picker.files[0]) });
  return [
    h("h1", {}, about.title),
    about.where.length > 0 && h("p.muted", {}, `Only calls with ${about.where.join(" and ")}`),
    stats({ Calls: about.calls, Audio: about.audio, Speakers: about.speakers, "In several calls": about.returning, "Doubtful calls": about.doubtful }),
    h("div.row", {},
      h("input", { type: "search", placeholder: "Search by name or id", "aria-label": "Search by name or id", oninput: ({ target }) => list.load({ text: target.value }) }),
      h("label.button", { title: "Or drop a recording anywhere on the page" }, "Search by voice…", picker)),
    list.box,
  ];
}

let sample = null;

export function findVoice(file, side) {
  if (!file) return;
  sample = { file, side };
  if (location.hash === "#/voice") again();
  else location.hash = "#/voice";
}

export async function voice() {
  if (!sample) return speakers();
  const { file, side } = sample;
  const title = h("h1", {}, file.name);
  document.querySelector("main").replaceChildren(title, h("p.muted", {}, "Listening…"));
  let found;
  try {
    found = await ask("search", { name: file.name, ...(side && { side }) }, file);
  } catch ({ message }) {
    const sides = [...message.matchAll(/--side (\w+)/g)].map(([, letter]) => h("button", { onclick: () => findVoice(file, letter) }, `Search for ${letter}`));
    return [title, h("p.notice", {}, message.replace(/: pick one with.*/, "")), h("div.row", {}, sides)];
  }
  const hits = found.matches ? found.items.filter((call) => call.hit.match) : found.items.slice(0, 5);
  const row = ({ hit, ...call }) => callRow(call, {
    standsOut: (_, place) => place + 1 === hit.side,
    after: (owner) => h("div.small", {}, `Score ${hit.score.toFixed(1)} · `,
      h("a", { href: "#/voice", onclick: () => play(owner, hit.listen[0][0]) }, `listen at ${clock(hit.listen[0][0])}`)),
  });
  const summary = found.matches ? `Found in ${figure(found.matches)} of ${count(found.searched, "call")}. A match is a lead, not proof.`
    : `Nobody matches in ${count(found.searched, "call")}. These are the nearest.`;
  return [title, h("p.muted", {}, summary), h("div.card", {}, hits.map(row))];
}

function form(placeholder, verb, act) {
  const field = h("input", { type: "text", placeholder, "aria-label": placeholder, required: "" });
  const onsubmit = (event) => {
    event.preventDefault();
    return act(field.value);
  };
  return h("form.row", { onsubmit }, field, h("button", {}, verb));
}

function goTo(label, message) {
  toast(message);
  if (location.hash === speakerAddress(label)) again();
  else location.hash = speakerAddress(label);
}

export async function speaker(wanted) {
  const person = await ask("speaker", { label: wanted });
  const { label } = person;
  const ticked = new Set();
  const split = h("button", { disabled: "", onclick: async () => {
    const done = await correct("split", { speaker: label, calls: [...ticked] });
    goTo(done.speaker, `Split off as ${done.speaker}.`);
  } }, "Split off the ticked calls");
  const tick = (call) => h("input", { type: "checkbox", "aria-label": `Tick ${call.id}`, onchange: ({ target }) => {
    ticked[target.checked ? "add" : "delete"](call.id);
    split.disabled = !ticked.size;
  } });
  const list = callList((call) => ({ before: tick(call), standsOut: (side) => side.label === label }));
  await list.load({ speaker: label });
  const listen = sampleButton(person.sample, label).button;
  listen.classList.add("large");
  return [
    h("div.lead", {}, listen, h("div", {}, h("h1", {}, label), h("div.muted", {}, [count(person.calls, "call"), `${person.talk} of speech`, kind(person)].filter(Boolean).join(" · ")))),
    h("div.forms", {},
      form("A name for this speaker", "Name", async (name) => goTo((await correct("name", { speaker: label, name })).name, "Named.")),
      form("The same person's other id or name", "Merge", async (other) => goTo((await correct("merge", { speakers: [label, other] })).speaker, "Merged."))),
    person.partners > 0 && [h("h2", {}, "Talked to"), partners(person)],
    h("h2", {}, "Calls"), list.box, person.calls > 1 && h("div.row", {}, split, h("span.muted.small", {}, "Tick those in which it is someone else.")),
  ];
}

export async function calls() {
  const list = callList();
  const [about] = await Promise.all([ask("overview"), list.load({})]);
  const load = () => list.load({ text: text.value, status: status.value });
  const placeholder = about.has_log ? "Part of an id, or a condition like agent=Ann" : "Part of a call's id";
  const text = h("input", { type: "search", placeholder, "aria-label": placeholder, oninput: load });
  const status = h("select", { "aria-label": "Status", onchange: load },
    ["", "ok", "doubtful", "no-speech", "unreadable", "internal-error"].map((value) => h("option", { value }, value || "Any status")));
  return [h("h1", {}, "Calls"), h("p.muted", {}, "Click a timeline to play from there."), h("div.row", {}, text, status), list.box];
}

export async function corrections() {
  const { items } = await ask("corrections");
  const undo = (number) => async () => {
    toast(`Took back: ${(await correct("undo", { number })).description}.`);
    again();
  };
  const row = (own) => h("tr", {}, h("td.muted", {}, String(own.number)), h("td", {}, own.description), h("td.number", {}, h("button", { onclick: undo(own.number) }, "Undo")));
  return [
    h("h1", {}, "Corrections"), h("p.muted", {}, "Every later run obeys these."),
    items.length ? h("div.card", {}, h("table", {}, h("tr", {}, h("th", {}, "No."), h("th", {}, "What you said"), h("th")), items.map(row))) : h("div.card.empty", {}, "None yet."),
  ];
}
