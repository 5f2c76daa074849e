//! Comparisons of keys and parameters, in the form that parsing gives them.

use crate::tree::is_word;

/// Splits off a word, with the `::` after it if it is a namespace, or else one character.
fn token(text: &str) -> (&str, &str) {
    let end = match text.find(|c| !is_word(c)) {
        Some(0) => text.ceil_char_boundary(1),
        Some(end) if text[end..].starts_with("::") => end + 2,
        end => end.unwrap_or(text.len()),
    };
    text.split_at(end)
}

pub(super) fn without_namespaces(mut key: &str) -> String {
    let mut text = String::new();
    while !key.is_empty() {
        let (next, rest) = token(key);
        text.extend(Some(next).filter(|next| !next.ends_with("::")));
        key = rest;
    }
    text
}

pub(super) fn abbreviates(mut short: &str, mut full: &str) -> bool {
    while !full.is_empty() {
        let (next, rest) = token(full);
        let (wanted, short_rest) = token(short);
        if next == wanted {
            short = short_rest;
        } else if !next.ends_with("::") {
            return false;
        }
        full = rest;
    }
    short.is_empty()
}

/// `arguments` are what `T1`, `T2` and so on stand for in `short`, where that is known.
pub(super) fn lists_agree(short: &[String], full: &[String], arguments: &[String]) -> bool {
    for (at, parameter) in short.iter().enumerate() {
        // A pack stands for any number of parameters.
        if parameter.ends_with("...") {
            return true;
        }
        let Some(other) = full.get(at) else { return false };
        let is_generic = |text: &str| text.contains("auto:");
        let agrees = abbreviates(parameter, other)
            || is_generic(parameter)
            || is_generic(other)
            || substituted(parameter, arguments).is_none_or(|text| abbreviates(&text, other));
        if !agrees {
            return false;
        }
    }
    short.len() == full.len()
}

/// `None` if the parameter names a template argument that is not known.
fn substituted(parameter: &str, arguments: &[String]) -> Option<String> {
    let mut text = String::new();
    for part in parameter.split_inclusive(|c| !is_word(c)) {
        let word = part.trim_end_matches(|c| !is_word(c));
        match word.strip_prefix('T').and_then(|number| number.parse::<usize>().ok()) {
            Some(number) => {
                let argument = arguments.get(number.checked_sub(1)?)?;
                // A pointer to a function or to an array is written inside out.
                text += Some(argument).filter(|argument| !argument.ends_with([')', ']']))?;
                text += &part[word.len()..];
            }
            None => text += part,
        }
    }
    // A space parts two words and nothing else.
    Some(text.replace("* ", "*").replace("> ", ">").replace("} ", "}"))
}
