/** What outlasts a reload. Where the browser refuses storage, it lasts as long as the page. */
const REMEMBERED = /** @type {Map<string, string>} */ (new Map());

/**
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
  REMEMBERED.set(name, value);
  try {
    localStorage.setItem(`profd ${name}`, value);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} name */
export function recall(name) {
  try {
    return localStorage.getItem(`profd ${name}`) ?? REMEMBERED.get(name) ?? "";
  } catch {
    return REMEMBERED.get(name) ?? "";
  }
}

/** Behind a reverse proxy, several daemons may share an origin. */
export function tokenName() {
  return `token ${location.pathname}`;
}

/** Moves the token out of the URL, so that a copied link gives nobody access. */
export function takeTokenFromUrl() {
  // A token has no spaces, so one was a + that was pasted as it is.
  const token = new URLSearchParams(location.search).get("token")?.replaceAll(" ", "+");
  if (token && remember(tokenName(), token)) history.replaceState(null, "", location.href.replace(location.search, ""));
}
