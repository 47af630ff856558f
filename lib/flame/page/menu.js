import { button, element, floatAt, part } from "./dom.js";
import { hideTooltip } from "./tooltip.js";

/** @typedef {[label: string, action: () => void]} MenuItem */

/**
 * @param {Spot} spot
 * @param {string} title
 * @param {MenuItem[]} items
 */
export function showMenu(spot, title, items) {
  const menu = part("menu");
  const opener = document.activeElement;
  const close = () => {
    if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    menu.hidden = true;
  };
  const buttons = items.map(([label, action]) => button("", label, () => (close(), action())));
  for (const item of buttons) {
    item.setAttribute("role", "menuitem");
    item.onmousedown = (event) => event.preventDefault(); // Safari would take the focus away, and so close the menu
    item.onblur = (event) => menu.contains(/** @type {Node | null} */ (event.relatedTarget)) || (menu.hidden = true);
  }
  menu.replaceChildren(...(title ? [element("b", "", title)] : []), ...buttons);
  menu.onkeydown = (event) => {
    event.stopPropagation();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    if (!step) return;
    event.preventDefault();
    buttons.at((buttons.findIndex((item) => item === event.target) + step) % buttons.length)?.focus();
  };
  hideTooltip();
  floatAt(menu, spot, 2);
  buttons[0].focus({ preventScroll: true });
}

/** @param {Element} opener */
export function spotUnder(opener) {
  const { left, bottom } = opener.getBoundingClientRect();
  return { clientX: left, clientY: bottom };
}

/**
 * navigator.clipboard is missing from a page that comes by plain HTTP from another machine.
 * @param {string} text
 */
export function copyText(text) {
  const onCopy = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", onCopy, { once: true });
  document.execCommand("copy");
}
