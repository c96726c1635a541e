// One call: its waveform and turns, and corrections to them.

import { ask, clock, correct, h, oneAtATime, toast, whoMoved } from "./base.js";
import { chip, percent } from "./parts.js";
import { goTo, keep, kept } from "./place.js";
import { play, playButton, seek } from "./player.js";

const [CUT, NEW] = [0, -1];
const [STEP_SECONDS, FINE_STEP_SECONDS, MAX_VOICES, UNSURE_BELOW] = [5, 0.5, 10, 0.9];
const exactly = (seconds) => `${clock(seconds)}.${Math.floor((seconds % 1) * 10)}`;

// The waveform, with a lane of turns for each side below it.
function overview(call, onSeek, onChoose) {
  const frame = (spec, attributes, ...parts) => h(spec, { viewBox: `0 -1 ${call.seconds} 2`, preserveAspectRatio: "none", ...attributes }, ...parts);
  const [trace, marked, head] = [h("path"), h("rect.marked", { y: -1, height: 2, width: 0 }), h("line", { y1: -1, y2: 1 })];
  const onclick = ({ currentTarget, clientX }) => {
    const box = currentTarget.getBoundingClientRect();
    onSeek((call.seconds * (clientX - box.left)) / box.width);
  };
  ask("waveform", { call: call.id }).then(({ peaks }) => {
    trace.setAttribute("d", peaks.map((peak, n) => `M${((n + 0.5) * call.seconds) / peaks.length} ${-peak}v${2 * peak}`).join(""));
  });
  const block = (turn) => h("rect", { x: turn.start, width: turn.end - turn.start, y: -1, height: 2, onclick: () => onChoose(turn) });
  const lanes = call.sides.flatMap((side) => [chip(side), frame("svg.lane", { hue: side.hue }, call.turns.filter((turn) => turn.side === side.id).map(block))]);
  const wave = frame("svg.wave", { role: "img", "aria-label": "Waveform", onclick }, marked, trace, head);
  return { marked, head, box: h("div.overview", {}, h("span"), wave, lanes) };
}

export async function call({ argument, keys }) {
  const call = await ask("call", { call: argument });
  const time = h("span.clock", { role: "timer" });
  let [now, chosen] = [0, null];
  const owner = playButton("audio", { call: call.id }, `Play ${call.id}`, (seconds) => {
    now = seconds ?? now;
    time.textContent = `${exactly(now)} / ${clock(call.seconds)}`;
    for (const end of ["x1", "x2"]) head.setAttribute(end, now);
  });
  const moveTo = (seconds) => seek(owner, Math.min(Math.max(seconds, 0), call.seconds));
  const { marked, head, box } = overview(call, moveTo, (turn) => choose(turn, true));
  const [start, end] = ["From", "To"].map((name) => h("input", { type: "number", step: "any", min: 0, "aria-label": `${name}, in seconds`, oninput: () => mark() }));

  function mark(from = start.value, to = end.value) {
    if (arguments.length) [start.value, end.value] = [from, to].map((at) => (at === "" ? "" : Number(at).toFixed(2)));
    marked.setAttribute("x", Number(from));
    marked.setAttribute("width", Math.max(to - from, 0));
  }

  function choose(turn, sounding) {
    if (!turn) return;
    chosen = turn;
    mark(turn.start, turn.end);
    for (const [n, row] of rows.entries()) row.ariaSelected = call.turns[n] === turn ? "true" : null;
    rows[call.turns.indexOf(turn)].scrollIntoView({ block: "nearest" });
    (sounding ? play : seek)(owner, turn.start);
  }

  const save = (action, details, verb) => oneAtATime(async () => {
    const done = await correct(action, details);
    keep({ at: now });
    await goTo();
    toast(`${verb}: ${done.description}. ${Object.keys(done.moved).length ? whoMoved(done) : ""}`);
  });
  const edit = (details) => save("edit", { call: call.id, ...details }, "Saved");
  const undo = () => (call.edits.length ? save("undo", { number: call.edits.at(-1) }, "Took back") : toast("This call has no correction to undo."));

  function give(target) {
    const [from, to] = [start.valueAsNumber, end.valueAsNumber];
    if (!(from < to)) return toast("Choose a turn first, or mark a span.");
    const isWithin = chosen && from < chosen.end && chosen.start < to;
    return edit({ moves: [[from, to, isWithin ? chosen.side : null, target]] });
  }

  const sideOf = (turn) => call.sides.find((side) => side.id === turn.side);
  const rows = call.turns.map((turn) => h("div.turn", { role: "option", onclick: ({ target }) => target.matches("a") || choose(turn, true) },
    h("span.clock", {}, exactly(turn.start)), chip(sideOf(turn)), h("span", {}, turn.text),
    h(`span.small.${turn.confidence < UNSURE_BELOW ? "doubtful" : "muted"}`, {}, !call.checked && percent(turn.confidence))));
  const button = (text, key, onclick) => {
    keys[key.toLowerCase()] = onclick;
    return h("button", { onclick }, text, h("kbd", {}, key));
  };
  const step = (sign) => ({ shiftKey }) => moveTo(now + sign * (shiftKey ? FINE_STEP_SECONDS : STEP_SECONDS));
  const neighbour = (sign) => () => choose(chosen ? call.turns[call.turns.indexOf(chosen) + sign] : call.turns.find((turn) => turn.end > now), true);
  Object.assign(keys, {
    " ": () => play(owner), arrowleft: step(-1), arrowright: step(1), arrowup: neighbour(-1), arrowdown: neighbour(1),
    "[": () => mark(now, end.value), "]": () => mark(start.value, now),
  });
  const voices = h("input", { type: "number", min: 1, max: MAX_VOICES, required: "", value: call.sides.length || 1, "aria-label": "Number of voices" });
  const splitAgain = (event) => {
    event.preventDefault();
    return edit({ voices: voices.valueAsNumber });
  };
  owner.button.classList.add("large");
  owner.follow(0);
  if (kept().at) moveTo(kept().at);
  const state = call.checked ? h("span.ok", {}, "Checked") : h(`span.${call.status}`, {}, call.sides.length ? `${percent(call.confidence)} sure` : call.status);
  const fields = Object.entries(call.log).filter(([, value]) => value);
  return [
    h("div.lead", {}, owner.button, h("div", {}, h("h1", {}, call.id), h("div.muted", {}, time, " · ", state, call.reason && ` · ${call.reason}`))),
    h("div.card.editor", {}, box,
      h("div.row", {}, start, "to", end,
        call.sides.map((side, place) => button(`Give to ${side.label}`, String((place + 1) % 10), () => give(side.id))),
        button("New voice", "N", () => give(NEW)), button("Cut", "X", () => give(CUT))),
      h("div.row", {},
        h("form.row", { onsubmit: splitAgain }, voices, "voices", h("button", {}, "Split the rest again")),
        !call.checked && button("The turns are right", "C", () => edit({})), call.edits.length > 0 && button("Undo", "U", undo)),
      h("p.muted.small.wide", {}, "Space plays. ← and → move by 5 s, or with Shift by half a second. ↑ and ↓ choose a turn. [ and ] mark a span.")),
    rows.length > 0 && h("div.card.turns", { role: "listbox", "aria-label": "Turns" }, rows),
    fields.length > 0 && [h("h2", {}, "In the call log"), h("div.card", {}, h("table.facts", {}, fields.map(([title, value]) => h("tr", {}, h("th", {}, title), h("td", {}, value)))))],
  ];
}
