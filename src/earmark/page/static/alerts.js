// The alerts, to hear and to confirm or dismiss.

import { clock, correct, figure, h, oneAtATime, toast } from "./base.js";
import { callLink, callRow, from, pagedList, sampleButton } from "./parts.js";
import { goTo } from "./place.js";
import { play } from "./player.js";

const SAYS = {
  "watched-voice": ({ voice }) => `${voice}, who is on the watch list, is in this call.`,
  "new-account": ({ voice, account }) => `${voice} had called on another account before ${account}.`,
  "new-voice": ({ voice, account }) => `${voice} is not the usual voice on ${account}.`,
};

function row({ alert, ...call }) {
  const mark = (action, text) => h("button", { onclick: () => oneAtATime(async () => {
    const done = await correct(action, { number: alert.number });
    await goTo();
    toast(`Alert ${done.number} is ${done.status}.`);
  }) }, text);
  const after = (owner) => [
    alert.listen.slice(0, 1).map(([start]) => h("button.link", { onclick: () => play(owner, start) }, `Listen at ${clock(start)}`)),
    alert.earlier_call && h("div.lead.small", {}, sampleButton(alert.other, `the earlier call of alert ${alert.number}`).button, "Compare with", callLink(alert.earlier_call)),
  ].flat().filter(Boolean);
  return h("div.alert", {},
    h("div.row", {}, h("div.id", {}, `${alert.number}. ${SAYS[alert.kind](alert)}`),
      alert.status !== "open" && h("span.muted", {}, alert.status),
      ["open", "dismissed"].includes(alert.status) && mark("confirm", "Confirm"),
      ["open", "confirmed"].includes(alert.status) && mark("dismiss", "Dismiss")),
    callRow(call, { after, standsOut: (_, place) => place + 1 === alert.side, instead: `score ${alert.score.toFixed(1)}: ${alert.strength}` }));
}

export async function alerts() {
  const heading = ({ open, total }) => `${figure(open)} of ${figure(total)} open. An alert is a lead, not proof.`;
  const list = pagedList({ fetch: from("alerts"), row, heading, nothing: "There are no alerts." });
  await list.load();
  return [h("h1", {}, "Alerts"), list.box];
}
