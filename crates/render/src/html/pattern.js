/* exported matchNames */

/**
 * As `pattern.rs` has it: a substring or, with `*` or `…`, a wildcard for the whole text.
 * @param {string} pattern
 * @returns {(text: string) => boolean}
 */
function matcher(pattern) {
  const [first, ...middle] = pattern.split(/[*…]/);
  const last = middle.pop();
  return (text) => {
    if (text.includes(pattern)) return true;
    if (last === undefined || !text.startsWith(first) || !text.endsWith(last)) return false;
    let position = first.length;
    for (const part of middle) {
      const found = text.indexOf(part, position);
      if (found < 0) return false;
      position = found + part.length;
    }
    return position <= text.length - last.length;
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
 * Which names a pattern selects. If `--kernel` would select none, letter case is ignored.
 * An id's mark and a variant's label are passed over: the page has one entry for each name.
 * @param {string} typed
 * @param {string[][]} names The forms of each: display, symbol, readable and id.
 */
function matchNames(typed, names) {
  const pattern = typed.replaceAll("\u2060", "").replace(/ @[\w.]+$| \[num_warps=.*\]$/, "");
  const matches = matcher(pattern);
  let found = names.map((forms) => forms.some(matches));
  if (!found.includes(true) && /[(<]|^void /.test(pattern)) {
    const pasted = bare(pattern);
    found = names.map((forms) => `::${bare(forms[2])}`.endsWith(`::${pasted}`));
  }
  if (found.includes(true)) return { found, ignoresCase: false };
  const loosely = matcher(pattern.toLowerCase());
  found = names.map((forms) => forms.some((form) => loosely(form.toLowerCase())));
  return { found, ignoresCase: found.includes(true) };
}
