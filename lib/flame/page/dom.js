// Names are anyone's text. They reach the page only as text nodes, through element() or textContent.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`The page has no #${id}`);
  return found;
}

/** @param {string} id */
export function part(id) {
  return byId(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} content
 */
export function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

/**
 * @param {string} className
 * @param {string} label
 * @param {() => void} onClick
 */
export function button(className, label, onClick) {
  return Object.assign(element("button", className, label), { type: "button", onclick: onClick });
}

/**
 * Gives `parent` these children, by changing those that it has. So the focus and the scrolling outlast a refresh.
 * Children are paired by data-key, or else by their place. Handlers must be properties, such as onclick.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function patch(parent, children) {
  const keyOf = (/** @type {Node} */ node, /** @type {number} */ place) =>
    `${node.nodeName} ${(node instanceof HTMLElement && node.dataset.key) || place}`;
  const old = new Map([...parent.childNodes].map((node, place) => [keyOf(node, place), node]));
  const wanted = children.map((fresh, place) => {
    const kept = old.get(keyOf(fresh, place));
    old.delete(keyOf(fresh, place));
    if (kept) patchNode(kept, fresh);
    return kept ?? fresh;
  });
  for (const node of [...parent.childNodes]) if (!wanted.includes(node)) node.remove();
  // Moving a node takes the focus from it, so the others move around that one.
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node} kept
 * @param {Node} fresh
 */
function patchNode(kept, fresh) {
  if (!(kept instanceof Element && fresh instanceof Element)) {
    if (kept.nodeValue !== fresh.nodeValue) kept.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...kept.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === null) kept.removeAttribute(name);
    else if (name !== "style" && value !== kept.getAttribute(name)) kept.setAttribute(name, value);
  }
  if (kept instanceof HTMLElement && fresh instanceof HTMLElement) {
    if (fresh.hasAttribute("style")) kept.style.cssText = fresh.style.cssText; // the policy forbids the attribute
    Object.assign(kept, { onclick: fresh.onclick, oncontextmenu: fresh.oncontextmenu });
  }
  patch(kept, [...fresh.childNodes]);
}

/**
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  patch(part(id), text ? [new Text(text)] : []);
}

export function isTextSelected() {
  return getSelection()?.isCollapsed === false;
}

/**
 * Puts a floating box beside a point, and within the window.
 * @param {HTMLElement} box
 * @param {Spot} spot
 * @param {number} gap
 */
export function floatAt(box, { clientX, clientY }, gap) {
  box.hidden = false;
  const fitsBelow = clientY + gap + box.offsetHeight < innerHeight;
  const left = Math.min(clientX + gap, document.documentElement.clientWidth - box.offsetWidth - 4);
  box.style.translate = `${Math.max(0, left)}px ${Math.max(0, clientY + (fitsBelow ? gap : -gap - box.offsetHeight))}px`;
}

/** @param {string} name a custom property of page.css */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/**
 * Clears a canvas and gives it a pixel for each of the screen's. The context draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}
