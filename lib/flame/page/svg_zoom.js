// The script of the SVG format, not of the page: a click on a box zooms to it, and one on an ancestor zooms out.
{
  const GRAPH_WIDTH = 1200;
  const LETTER_WIDTH = 7.25;
  const ROUNDING = 0.01;

  const boxes = [...document.querySelectorAll("#boxes > svg")].map((node) => ({
    node,
    x: Number(node.getAttribute("x")),
    y: Number(node.getAttribute("y")),
    width: Number(node.getAttribute("width")),
    // The title is "NAME (VALUE, SHARE)".
    name: (node.firstElementChild?.textContent ?? "").replace(/ \([^(]*\)$/, ""),
  }));

  /** @param {typeof boxes[0]} target */
  const zoomTo = (target) => {
    const scale = GRAPH_WIDTH / target.width;
    for (const { node, x, y, width, name } of boxes) {
      const left = Math.max(x, target.x);
      const overlap = Math.min(x + width, target.x + target.width) - left;
      node.setAttribute("display", overlap > ROUNDING ? "inline" : "none");
      if (overlap <= ROUNDING) continue;
      node.setAttribute("x", String((left - target.x) * scale));
      node.setAttribute("width", String(overlap * scale));
      node.setAttribute("opacity", y < target.y ? "0.5" : "1");
      const letters = Math.floor((overlap * scale - 6) / LETTER_WIDTH);
      const label = name.length > letters ? `${name.slice(0, letters - 1)}…` : name;
      if (node.lastElementChild) node.lastElementChild.textContent = letters < 3 ? "" : label;
    }
  };

  for (const box of boxes) box.node.addEventListener("click", () => zoomTo(box));
}
