// One player for the whole page, so that two voices never sound at once.

import { Refusal, address, h, toast } from "./base.js";

const audio = new Audio();
let current = null;
audio.hidden = true;
document.body.append(audio);

export function stop() {
  audio.pause();
  current?.button.classList.remove("playing");
  current?.follow?.(null);
  current = null;
}

// Without `at`, a second press pauses.
export function play(owner, at) {
  if (current === owner && at === undefined && !audio.paused) return audio.pause();
  choose(owner);
  if (at !== undefined) audio.currentTime = at;
  audio.play().catch(() => {}); // the error event says why
}

// It moves the place without starting or stopping the sound.
export function seek(owner, at) {
  choose(owner);
  audio.currentTime = at;
  owner.follow?.(at);
}

function choose(owner) {
  if (current === owner) return;
  stop();
  current = owner;
  audio.src = owner.source;
}

export function playButton(route, query, label, follow) {
  const owner = { source: address(route, query), follow };
  owner.button = h("button.play", { type: "button", "aria-label": label, onclick: () => play(owner) });
  return owner;
}

for (const event of ["play", "pause"]) {
  audio.addEventListener(event, () => current?.button.classList.toggle("playing", !audio.paused));
}
audio.addEventListener("timeupdate", () => current?.follow?.(audio.currentTime));
audio.addEventListener("ended", () => current?.next && play(current.next, 0));
audio.addEventListener("error", async () => {
  const failed = current;
  stop();
  const answer = failed && (await fetch(failed.source).then((response) => response.json()).catch(() => ({})));
  if (answer) toast(new Refusal({ error: "this could not be played", ...answer }).message, true);
});
