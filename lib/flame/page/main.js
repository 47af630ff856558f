import { Address } from "./address.js";
import { byId } from "./dom.js";
import { Live } from "./live.js";
import { Viewer } from "./viewer.js";

/** @type {PageData | LiveSetup} */
const embedded = JSON.parse(byId("data", HTMLElement).textContent ?? "");
const pageAddress = new Address();
const viewer = new Viewer(pageAddress);
const live = "selectors" in embedded ? new Live(embedded, pageAddress, viewer) : null;

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  viewer.render();
  live?.timeline.paint();
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
systemDark.addEventListener("change", () => setTheme(systemDark.matches));
byId("theme", HTMLElement).addEventListener("click", () => setTheme(!document.documentElement.matches(".dark")));
setTheme(systemDark.matches);

if ("stacks" in embedded) {
  byId("tab-threads", HTMLElement).hidden = embedded.threads.length === 0;
  viewer.load(embedded);
}
