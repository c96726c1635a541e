// The speakers, one speaker, the calls and the corrections.

import { ask, clock, correct, count, figure, h, oneAtATime, toast, whoMoved } from "./base.js";
import { callLink, callList, callRow, chip, from, pagedList, percent, sampleButton, speakerAddress, stats } from "./parts.js";
import { goTo, keepFilters } from "./place.js";
import { play } from "./player.js";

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

function searchBox(placeholder, value, oninput) {
  return h("input", { type: "search", placeholder, "aria-label": placeholder, value: value ?? "", oninput });
}

function filtered(list, filters) {
  keepFilters(filters);
  return list.load(filters);
}

export async function speakers({ filters }) {
  const list = pagedList({ fetch: from("speakers"), frame: speakerTable, row: speakerRow, nothing: "Nobody has that name or id." });
  const [about] = await Promise.all([ask("overview"), list.load(filters)]);
  document.title = `${about.title} · earmark`;
  const picker = h("input", { type: "file", onchange: () => findVoice(picker.files[0]) });
  return [
    h("h1", {}, about.title),
    about.where.length > 0 && h("p.muted", {}, `Only calls with ${about.where.join(" and ")}`),
    stats({ Calls: about.calls, Audio: about.audio, Speakers: about.speakers, "In several calls": about.returning, "Doubtful calls": about.doubtful }),
    h("div.row", {},
      searchBox("Search by name or id", filters.text, ({ target }) => filtered(list, { text: target.value })),
      h("label.button", { title: "Or drop a recording anywhere on the page" }, "Search by voice…", picker)),
    list.box,
  ];
}

let sample = null;

export function findVoice(file, side) {
  if (!file) return;
  sample = { file, side };
  goTo("#/voice");
}

export async function voice(screen) {
  if (!sample) return speakers(screen);
  const { file, side } = sample;
  const title = h("h1", {}, file.name);
  document.querySelector("main").replaceChildren(title, h("p.muted", {}, "Listening…"));
  const row = ({ hit, ...call }) => callRow(call, {
    standsOut: (_, place) => place + 1 === hit.side,
    instead: h(hit.match ? "span.ok" : "span", {}, `score ${hit.score.toFixed(1)}: ${hit.strength}`),
    after: (owner) => h("button.link.small", { onclick: () => play(owner, hit.listen[0][0]) }, `Listen at ${clock(hit.listen[0][0])}`),
  });
  const heading = ({ matches, searched }) => matches ? `Found in ${figure(matches)} of ${count(searched, "call")}. A match is a lead, not proof.`
    : `Nobody matches in ${count(searched, "call")}. These are the nearest.`;
  const list = pagedList({ fetch: (query) => ask("search", query, file), row, heading, nothing: "There are no calls to search." });
  const { error } = await list.load({ name: file.name, ...(side && { side }) });
  const sides = [...(error?.hint ?? "").matchAll(/--side (\w+)/g)].map(([, letter]) => h("button", { onclick: () => findVoice(file, letter) }, `Search for ${letter}`));
  return [title, list.box, h("div.row", {}, sides)];
}

function form(placeholder, verb, act) {
  const field = h("input", { type: "text", placeholder, "aria-label": placeholder, required: "" });
  const onsubmit = (event) => {
    event.preventDefault();
    return oneAtATime(() => act(field.value));
  };
  return h("form.row", { onsubmit }, field, h("button", {}, verb));
}

async function showSpeaker(label, message) {
  await goTo(speakerAddress(label));
  toast(message);
}

function nameForm(person) {
  const question = h("div.card.question", { hidden: "", role: "alertdialog" });
  async function give(name, same) {
    try {
      await showSpeaker((await correct("name", { speaker: person.label, name, same })).name, "Named.");
    } catch (error) {
      if (error.kind !== "NameInUseError") throw error;
      question.hidden = false;
      question.replaceChildren(h("p", {}, `${error.message.replace("Not saved. ", "")} Is ${person.label} the same person?`), h("div.row", {},
        h("button.primary", { onclick: () => oneAtATime(() => give(name, true)) }, "Yes, the same person"),
        h("button", { onclick: () => (question.hidden = true) }, "No, I will choose another name")));
    }
  }
  return [form("A name for this speaker", person.is_named ? "Rename" : "Name", give), question];
}

export async function speaker({ argument }) {
  const person = await ask("speaker", { label: argument });
  const { label } = person;
  const ticked = new Set();
  const split = h("button", { disabled: "", onclick: () => oneAtATime(async () => {
    const done = await correct("split", { speaker: label, calls: [...ticked] });
    await showSpeaker(done.speaker, `Split off as ${done.speaker}.`);
  }) }, "Split off the ticked calls");
  const tick = (call) => h("input", { type: "checkbox", "aria-label": `Tick ${call.id}`, onchange: ({ target }) => {
    ticked[target.checked ? "add" : "delete"](call.id);
    split.disabled = !ticked.size;
  } });
  const list = callList((call) => ({ before: tick(call), standsOut: (side) => side.label === label }));
  await list.load({ speaker: label });
  const listen = sampleButton(person.sample, label).button;
  listen.classList.add("large");
  const [naming, question] = nameForm(person);
  const merging = form("The same person's other id or name", "Merge", async (other) => {
    const done = await correct("merge", { speakers: [label, other] });
    await showSpeaker(done.speaker, `Merged. ${whoMoved(done)}`);
  });
  return [
    h("div.lead", {}, listen, h("div", {}, h("h1", {}, label), h("div.muted", {}, [count(person.calls, "call"), `${person.talk} of speech`, kind(person)].filter(Boolean).join(" · ")))),
    h("div.forms", {}, naming, merging), question,
    person.partners > 0 && [h("h2", {}, "Talked to"), partners(person)],
    h("h2", {}, "Calls"), list.box,
    (person.calls > 1 || person.is_named) && h("div.row", {}, split, h("span.muted.small", {}, "Tick those in which it is someone else.")),
  ];
}

export async function calls({ filters }) {
  const list = callList();
  const [about] = await Promise.all([ask("overview"), list.load(filters)]);
  const load = () => filtered(list, { text: text.value, status: status.value });
  const text = searchBox(about.has_log ? "A name, a file, a word, anything in the log, or agent=Ann" : "A name, a file, a word, or seconds>60", filters.text, load);
  const status = h("select", { "aria-label": "Status", onchange: load },
    ["", "ok", "doubtful", "no-speech", "unreadable", "internal-error"].map((value) => h("option", { value }, value || "Any status")));
  status.value = filters.status ?? "";
  return [h("h1", {}, "Calls"), h("p.muted", {}, "Click a timeline to play from there, or a call's id to correct its turns."), h("div.row", {}, text, status), list.box];
}

export async function corrections() {
  const undo = (number) => () => oneAtATime(async () => {
    const done = await correct("undo", { number });
    await goTo();
    toast(`Took back: ${done.description}. ${whoMoved(done)}`);
  });
  const row = (own) => h("div.correction", {},
    own.sample.map((side) => sampleButton(side, `correction ${own.number}`).button),
    h("div", {}, h("div.id", {}, own.description), h("div.muted.small", {}, `No. ${own.number}`,
      own.time && [" · ", h("time", { datetime: own.time }, new Date(own.time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }))],
      own.side && [" · ", callLink(own.side.replace(/:\d+$/, ""))])),
    h("button", { onclick: undo(own.number) }, "Undo"));
  const list = pagedList({ fetch: from("corrections"), row, nothing: "None yet." });
  await list.load();
  return [h("h1", {}, "Corrections"), h("p.muted", {}, "Every later run obeys these."), list.box];
}
