// Show what the address asks for, and keep the bar's mark on the section in view.

const barLinks = [...document.querySelectorAll("nav a")];

function markSection() {
  const passed = barLinks.filter((link) =>
    byId(link.hash.slice(1)).getBoundingClientRect().top < innerHeight / 3);
  for (const link of barLinks) link.setAttribute("aria-current", link === (passed.at(-1) ?? barLinks[0]));
}

addEventListener("scroll", markSection, { passive: true });
await arrive();
markSection();
