import { Address } from "./address.js";
import { part } from "./dom.js";
import { Live } from "./live.js";
import { recall, remember, takeTokenFromUrl } from "./storage.js";
import { Viewer } from "./viewer.js";

/** @type {PageData | LiveSetup} */
const embedded = JSON.parse(part("data").textContent ?? "");
part("data").textContent = "";
const template = document.documentElement.outerHTML;
if ("selectors" in embedded) takeTokenFromUrl();
else if (embedded.view && !location.hash) history.replaceState(null, "", `#${embedded.view}`);

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (recall("theme") ? recall("theme") === "dark" : systemDark.matches);
document.documentElement.classList.toggle("dark", isDark());

const pageAddress = new Address();
const viewer = new Viewer(pageAddress, template);
const live = "selectors" in embedded ? new Live(embedded, pageAddress, viewer) : null;
if ("stacks" in embedded) {
  part("tab-threads").hidden = embedded.threads.length + embedded.threads_before.length === 0;
  viewer.load(embedded);
}
viewer.render();

function applyTheme() {
  document.documentElement.classList.toggle("dark", isDark());
  viewer.render();
  live?.render();
}

systemDark.addEventListener("change", applyTheme);
part("theme").onclick = () => {
  // Back at the system's own, it follows the system again.
  remember("theme", isDark() !== systemDark.matches ? "" : isDark() ? "light" : "dark");
  applyTheme();
};
