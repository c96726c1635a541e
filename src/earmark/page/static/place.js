// A screen's filters are kept in its address, and its length and scroll in the history, for Back and reload.

export function parseAddress() {
  const [path, query] = location.hash.split("?");
  const [, name, argument = ""] = path.split("/");
  return { name, argument: decodeURIComponent(argument), filters: Object.fromEntries(new URLSearchParams(query)) };
}

export function keepFilters(filters) {
  const query = String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value)));
  history.replaceState({}, "", (location.hash.split("?")[0] || "#/speakers") + (query && `?${query}`));
}

export const keep = (values) => history.replaceState({ ...history.state, ...values }, "");
export const kept = () => history.state ?? {};

let redraw;
export const onRedraw = (draw) => (redraw = draw);

export function goTo(address = location.hash) {
  if (address !== location.hash) history.pushState({}, "", address);
  return redraw();
}
