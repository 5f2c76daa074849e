/* exported matchNames */

/**
 * The parts of a pattern, between `*` or `…`, stand anywhere in a text, in that order.
 * @param {string} pattern
 * @returns {(text: string) => boolean}
 */
function matcher(pattern) {
  const parts = pattern.split(/[*…]/);
  return (text) => {
    let position = 0;
    return parts.every((part) => {
      const found = text.indexOf(part, position);
      position = found + part.length;
      return found >= 0;
    });
  };
}

/** What demanglers and profilers agree on: no return type, parameters, casts, suffixes or spaces.
 * @param {string} name */
function bare(name) {
  let end = name.length;
  if (name.endsWith(")")) {
    let depth = 0;
    do depth += Number(name[--end] === ")") - Number(name[end] === "(");
    while (depth > 0 && end > 0);
  }
  const plain = name.slice(0, end).replace(/^void |\(anonymous namespace\)::|<unnamed>::|\([\w: ]+\)(?=-?\d)/g, "");
  return plain.replace(/\b(\d+)[ul]+\b/g, "$1").replace(/\btrue\b/g, "1").replace(/\bfalse\b/g, "0").replaceAll(" ", "");
}

/**
 * Which names a pattern selects. Letter case is ignored if it is all lower case, or if nothing else matches.
 * An id's mark and a variant's label are passed over: the page has one entry for each name.
 * @param {string} typed
 * @param {string[][]} names The forms of each: display, symbol, readable and id.
 */
function matchNames(typed, names) {
  const pattern = typed.replaceAll("\u2060", "").replace(/ @[\w.]+$| \[num_warps=.*\]$/, "");
  const lower = matcher(pattern.toLowerCase());
  const inAnyCase = () => names.map((forms) => forms.some((form) => lower(form.toLowerCase())));
  const matches = matcher(pattern);
  let found = pattern === pattern.toLowerCase() ? inAnyCase() : names.map((forms) => forms.some(matches));
  if (!found.includes(true) && /[(<]|^void /.test(pattern)) {
    const pasted = bare(pattern);
    found = names.map((forms) => `::${bare(forms[2])}`.endsWith(`::${pasted}`));
  }
  if (found.includes(true)) return { found, ignoresCase: false };
  found = inAnyCase();
  return { found, ignoresCase: found.includes(true) };
}
