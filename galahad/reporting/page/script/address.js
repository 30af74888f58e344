// All that the reader has chosen lives in the address, as #section?name=value&…, and nowhere else.
// So a reload, a link and the Back button each show just what was shown.

function parsed(hash) {
  const [section, ...query] = hash.slice(1).split("?");
  return { section, choices: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

const chosen = () => parsed(location.hash).choices;

function addressOf(section, choices) {
  const query = new URLSearchParams(Object.entries(choices).filter(([, value]) => value)).toString();
  return `#${section}${query && "?"}${query}`;
}

// A selector that finds the element again once the list has been drawn anew.
const selectorOf = (node) => (node.id || !node.parentElement
  ? (node.id && `#${CSS.escape(node.id)}`) || ":root"
  : `${selectorOf(node.parentElement)} > :nth-child(${[...node.parentElement.children].indexOf(node) + 1})`);

// The entry that is left notes where the reader was, so that Back can return there.
function go(address, from = document.activeElement) {
  history.replaceState({ focus: selectorOf(from), scroll: scrollY }, "");
  history.pushState(null, "", address);
}

// A change to "" drops that choice. With `replace`, Back doesn't stop at the state before.
function remember(changes, { replace = false } = {}) {
  const address = addressOf("episodes", { ...chosen(), ...changes });
  if (address === location.hash) return;
  if (replace) history.replaceState(history.state, "", address);
  else go(address);
}

function choose(changes, options) {
  remember(changes, options);
  return showEpisodes();
}

// Brings the address's section, or its open episode, into view, and gives it the focus.
async function arrive() {
  const { section } = parsed(location.hash);
  await showEpisodes();
  const opened = section === "episodes" && document.querySelector(".episode [aria-expanded=true]");
  const target = opened || byId(section);
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentNode.closest("details")) {
    fold.open = true;
  }
  if (!opened) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  (opened ? opened.closest("tr") : target).scrollIntoView();
}

// A link with no choices of its own, as in the bar at the top, keeps the present ones.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { section, choices } = parsed(link.hash);
  go(addressOf(section, link.hash.includes("?") ? choices : chosen()), link);
  arrive();
});

// An address that was pasted into the open page has no state.
addEventListener("popstate", async ({ state }) => {
  if (!state) return arrive();
  await showEpisodes();
  document.querySelector(state.focus)?.focus({ preventScroll: true });
  scrollTo(0, state.scroll);
});
