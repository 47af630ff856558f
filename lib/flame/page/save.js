/**
 * @param {Blob | null} blob
 * @param {string} name
 */
export function download(blob, name) {
  if (!blob) return;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * A page that needs no server, and opens on the same view.
 * @param {string} template the page as it was loaded
 * @param {PageData} data
 * @param {string} view a URL's fragment
 */
export function savedPage(template, data, view) {
  const json = JSON.stringify({ ...data, view }).replaceAll("<", "\\u003c");
  const page = template.replace(/(id="data"[^>]*>)[^<]*/, (_, start) => start + json);
  return new Blob([`<!DOCTYPE html>\n${page}`], { type: "text/html" });
}
