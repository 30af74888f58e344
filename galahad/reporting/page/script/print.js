// On paper nothing can be unfolded or paged, so all of it is laid out first.

const MAX_PRINTED_EPISODES = 300;
let restore = null;

addEventListener("beforeprint", () => {
  if (restore) return;
  const folded = [...document.querySelectorAll("details:not([open], .record)")];
  const [body, found] = [byId("list").tBodies[0], listed()];
  const [rows, showing] = [[...body.rows], byId("showing").textContent];
  const printed = found.slice(0, MAX_PRINTED_EPISODES);
  const opened = body.querySelector(".detail");
  const openKey = opened?.previousSibling.dataset.key;

  for (const each of folded) each.open = true;
  body.replaceChildren(...printed.flatMap((episode) =>
    [episodeRow(episode, false, null), ...(keyOf(episode) === openKey ? [opened] : [])]));
  const filters = [...document.querySelectorAll("#filters .active :checked")].map((each) => each.text);
  const wanted = [...filters, chosen().search].filter(Boolean).join("; ");
  byId("showing").textContent = (printed.length < found.length ? `The first ${printed.length} of ` : "")
    + `${counted(found.length, "episode")}${wanted && ` that match: ${wanted}`}.`;
  restore = () => {
    for (const each of folded) each.open = false;
    body.replaceChildren(...rows);
    byId("showing").textContent = showing;
  };
});
addEventListener("afterprint", () => {
  restore?.();
  restore = null;
});
