// The proxy's title search, for rows that change while a search is on screen, and for offline.

const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u064b-\u065f\u0670]/g;
const UNSEEN = /\u00ad|\u2060|[\ufe00-\ufe0f]|[\u{e0100}-\u{e01ef}]/gu;
/** @type {Record<string, string>} */
const LETTERS = { ł: "l", ø: "o", đ: "d", ħ: "h", æ: "ae", œ: "oe", ς: "σ", ß: "ss" };
const DIGIT = /\p{Nd}/u;

/** Drops the differences of case, accent, width, and the forms of digits and marks. */
export function fold(/** @type {string} */ text) {
  return text
    .normalize("NFKD")
    .toUpperCase()
    .toLowerCase()
    .replace(ACCENTS, "")
    .replace(UNSEEN, "")
    .replace(/[łøđħæœςß]/g, (letter) => LETTERS[letter])
    .replace(/\u06a9/g, "\u0643") // Persian and Arabic keyboards differ on these two.
    .replace(/[\u06cc\u0649]/g, "\u064a")
    .replace(/[‘’‚‛ʼʻ‹›`′]/g, "'")
    .replace(/[“”„‟«»「」『』]/g, '"')
    .replace(/[\p{Pd}−]/gu, "-")
    .replace(/\p{Nd}/gu, valueOf)
    .normalize("NFC");
}

/** Unicode keeps each script's digits together, from zero to nine. @param {string} digit */
function valueOf(digit) {
  const point = digit.codePointAt(0) ?? 0;
  let before = 0;
  while (DIGIT.test(String.fromCodePoint(point - before - 1))) before++;
  return String(before % 10);
}

/** @param {string} title @param {string} q */
export function holdsEveryWord(title, q) {
  const folded = fold(title);
  return fold(q)
    .split(/\s+/)
    .every((word) => folded.includes(word));
}
