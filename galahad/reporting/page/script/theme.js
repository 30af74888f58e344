// The system's theme, until the reader picks the other.

const THEME_KEY = "galahad-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

// A browser may deny a local file its storage. The choice then lasts until the next reload.
function storage() {
  try { return localStorage; } catch { return null; }
}

function showTheme(picked = storage()?.getItem(THEME_KEY)) {
  const theme = picked ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  byId("theme").setAttribute("aria-pressed", theme === "dark");
}

byId("theme").addEventListener("click", () => {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  storage()?.setItem(THEME_KEY, other);
  showTheme(other);
});
system.addEventListener("change", () => showTheme());
showTheme();
