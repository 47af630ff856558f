/**
 * Tells which of the texts match, ignoring case. C++ names are full of a pattern's special characters, so the query is
 * plain text if any of them contains it, and a regular expression otherwise.
 * @param {string} query
 * @param {string[]} texts
 */
export function matchTexts(query, texts) {
  const lowered = query.toLowerCase();
  const plain = texts.map((text) => text.toLowerCase().includes(lowered));
  if (plain.includes(true)) return plain;
  try {
    const pattern = new RegExp(query, "i");
    return texts.map((text) => pattern.test(text));
  } catch {
    return plain; // not a pattern, or not one yet
  }
}
