// Links to the glossary, as parts.html makes them for the rest of the page.

function toEntry(phrase, kind, ...children) {
  const anchor = data.terms[phrase.toLowerCase()];
  const title = byId(anchor).nextElementSibling.firstChild.textContent;
  return element("a", { class: kind, href: `#${anchor}`, title }, ...children);
}

const term = (phrase, text = phrase) => toEntry(phrase, "term", text);
const help = (phrase) => filled(toEntry(phrase, "help"), { "aria-label": `Meaning of: ${phrase}` }, []);
const badge = (flag) => filled(toEntry(flag, "flag", flag), { "data-flag": flag }, []);
// Without the "control: " or "left out: " that it may begin with.
const deedOf = (episode) => episode.outcome.replace(/^(control|left out): /, "");
