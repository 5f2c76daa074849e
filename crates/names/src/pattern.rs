//! Choosing kernels by name.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::canonical::CanonicalName;
use crate::kernel_name::KernelName;
use crate::name::Name;
use crate::stable::MARK_SEPARATOR;
use crate::tree::is_word;
use crate::{display, elision};

/// A substring of a kernel's name or, with `*` or `…`, a wildcard for the whole name.
///
/// No other character is special: globs would misread `[4]` and `{lambda}`. A whole name may also
/// be written as a demangler, a profiler or any of our own commands prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    /// The text without a variant's label.
    name: Wildcard,
    variant: Option<Wildcard>,
    /// Set if it may be a demangler's or a profiler's spelling.
    canonical: Option<CanonicalName>,
    /// Set if it may be a display name from another build: a word that the kernel's name must hold.
    display_word: Option<String>,
    ignores_case: bool,
}

impl Pattern {
    /// Makes a pattern with no capital letter match in any case. A `PatternSet` takes no such one.
    pub fn use_smart_case(&mut self) {
        self.ignores_case = !self.text.contains(char::is_uppercase);
    }

    pub fn matches(&self, name: &KernelName) -> bool {
        let text = &self.name.text;
        let is_in = |form: &str| self.name.matches(form) || form.contains(text);
        let is_found = forms(name)
            .any(|form| is_in(form) || self.ignores_case && is_in(&form.to_ascii_lowercase()));
        let Some(name) = &name.0 else { return is_found };
        (is_found || self.is_marked_id(name) || self.is_spelling(name) || self.is_display(name))
            // What one name elides may stand for a sibling's arguments as well.
            && !(text.contains('…') && name.is_display_of_sibling(text))
    }

    /// False if the pattern ends in the label of another variant, such as `[num_warps=4]`.
    pub fn allows_variant(&self, options: &str) -> bool {
        self.variant.as_ref().is_none_or(|variant| variant.matches(options))
    }

    /// True if the pattern is this kernel's whole name.
    pub fn is_exactly(&self, name: &KernelName) -> bool {
        forms(name).any(|form| form == self.name.text)
            || name.0.as_ref().is_some_and(|name| self.is_marked_id(name) || self.is_spelling(name))
    }

    /// A name that matches holds one of these in one of its [`forms`].
    pub(crate) fn literals(&self) -> impl Iterator<Item = &str> {
        let longest = self.name.parts.iter().map(|part| &**part).max_by_key(|part| part.len());
        let function = self.canonical.as_ref().map(CanonicalName::function);
        let identity = self.name.text.rsplit_once(MARK_SEPARATOR).map(|(identity, _)| identity);
        [longest, function, identity, self.display_word.as_deref()].into_iter().flatten()
    }

    fn is_marked_id(&self, name: &Name) -> bool {
        let parts = self.name.text.rsplit_once(MARK_SEPARATOR);
        parts.is_some_and(|(identity, mark)| identity == name.identity() && name.has_mark(mark))
    }

    fn is_spelling(&self, name: &Name) -> bool {
        let Some(own) = &self.canonical else { return false };
        if !name.symbol().contains(own.function()) || !own.abbreviates(name.canonical()) {
            return false;
        }
        let mut overloads = vec![name];
        own.narrow(&mut overloads, |name| name.canonical_with_parameters());
        !overloads.is_empty()
    }

    /// Other inputs or another `--arch` give a kernel other siblings, and so another display name.
    fn is_display(&self, name: &Name) -> bool {
        let readable = name.readable();
        self.display_word.as_ref().is_some_and(|word| readable.contains(word)) && {
            let text = display::without_suffixes(&self.name.text, (name.symbol(), readable));
            Wildcard::new(text).matches(&elision::tidy(readable))
        }
    }
}

impl FromStr for Pattern {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Pattern, Infallible> {
        Ok(Pattern::from(text))
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Pattern {
        // Our Markdown has an invisible word joiner after `#` and `@`, which is copied with a name.
        let visible = text.replace('\u{2060}', "");
        let (name, variant) = split_variant(&visible).unzip();
        let name = name.as_deref().unwrap_or(&visible);
        let is_decorated =
            !name.starts_with('*') && (name.contains(['(', '<']) || name.starts_with("void "));
        let canonical = is_decorated.then(|| CanonicalName::parse(name));
        let before_suffixes = name.split(['#', '(', '[']).next().unwrap_or_default();
        let longest_word = before_suffixes.split(|c| !is_word(c)).max_by_key(|word| word.len());
        let is_display = name.contains('…') || before_suffixes.len() < name.len();
        Pattern {
            text: text.to_owned(),
            name: Wildcard::new(name),
            variant: variant.map(Wildcard::new),
            canonical: canonical.filter(|name| !name.function().is_empty()),
            display_word: longest_word.filter(|_| is_display).map(str::to_owned),
            ignores_case: false,
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Splits `matmul [num_warps=4, num_stages=3]`, which a narrow table may cut to `matmu…ges=3]`.
fn split_variant(text: &str) -> Option<(String, &str)> {
    let inner =
        text.strip_suffix(']').filter(|inner| inner.ends_with(|c: char| c.is_ascii_digit()))?;
    let (name, options) = match inner.rsplit_once('[') {
        Some(parts) => parts,
        None => inner.rfind('…').map(|cut| (&inner[..cut + '…'.len_utf8()], &inner[cut..]))?,
    };
    let name = match name.trim_end().strip_suffix(" …") {
        Some(head) => format!("{head}…"),
        None => name.trim_end().to_owned(),
    };
    options.contains(['=', '…']).then_some((name, options))
}

/// The symbol first, so that a match there demangles nothing.
pub(crate) fn forms(name: &KernelName) -> impl Iterator<Item = &str> {
    const FORMS: [fn(&Name) -> &str; 5] =
        [Name::symbol, Name::readable, Name::shortened, Name::identity, Name::display];
    let forms = name.0.iter().flat_map(|name| FORMS.iter().map(move |form| form(name)));
    forms.chain(name.0.is_none().then(|| name.display()))
}

/// A whole text, in which `*` and `…` stand for anything.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Wildcard {
    text: String,
    parts: Vec<Box<str>>,
}

impl Wildcard {
    fn new(text: &str) -> Wildcard {
        Wildcard { text: text.to_owned(), parts: text.split(['*', '…']).map(Box::from).collect() }
    }

    fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.parts[..] else { return text == self.text };
        let inner = text.strip_prefix(&**first).and_then(|rest| rest.strip_suffix(&**last));
        let skip_past = |rest: &[u8], part: &[u8]| {
            let start = match *part {
                [only] => memchr::memchr(only, rest),
                _ => memchr::memmem::find(rest, part),
            };
            Some(start? + part.len())
        };
        inner.is_some_and(|inner| {
            let mut rest = inner.as_bytes();
            middle.iter().all(|part| {
                skip_past(rest, part.as_bytes()).map(|end| rest = &rest[end..]).is_some()
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DisplayNames, PatternSet};

    #[test]
    fn patterns_are_substrings_or_wildcards() {
        let name = Name::new("_ZN4blur4rowsIfLi257EEEvPT_").into();
        for text in ["rows", "blur::rows<float", "blur::*257>", "*rows*", "_ZN4blur*", "*"] {
            assert!(Pattern::from(text).matches(&name), "{text}");
        }
        for text in ["cols", "rows*", "*float*blur*", "blur::rows<f*ble*"] {
            assert!(!Pattern::from(text).matches(&name), "{text}");
        }
        assert!(
            Pattern::from("k<int [4], float*>")
                .matches(&Name::new("ns::k<int [4], float*>").into())
        );
    }

    #[test]
    fn with_smart_case_only_a_lower_case_pattern_ignores_case() {
        let found = ["softmax", "*soft*reg", "Softmax"].map(|text| {
            let mut pattern = Pattern::from(text);
            let name = Name::new("cunn_SoftMaxForwardReg").into();
            assert!(!pattern.matches(&name));
            pattern.use_smart_case();
            pattern.matches(&name)
        });
        assert_eq!(found, [true, true, false]);
    }

    #[test]
    fn a_name_may_be_pasted_from_any_tool_or_release() {
        let name = Name::new("_ZN4blur4rowsIfLm4EEEvPT_").into();
        let set = |text: &str| PatternSet::new(vec![text.into()]).matching(&name) == [0];
        for text in [
            "void blur::rows<float, 4ul>(float*)",
            "void rows<float, (unsigned long)4>(T1 *)",
            "*rows<float, (unsigned long)4>",
            "*rows<float, 4>",
        ] {
            assert!(set(text), "{text}");
        }
        assert!(!set("void blur::rows<float, 5ul>(float*)"));
        let overload = Name::new("_Z4pickPf").into();
        assert_eq!(
            ["pick(float*)", "pick(int*)"].map(|text| Pattern::from(text).matches(&overload)),
            [true, false]
        );
    }

    fn selected(text: &str, build: &[Name]) -> Vec<usize> {
        let set = PatternSet::new(vec![text.into()]);
        (0..build.len()).filter(|&at| set.matching(&build[at].clone().into()) == [0]).collect()
    }

    fn build(symbols: &[String]) -> Vec<Name> {
        let mut names: Vec<_> = symbols.iter().map(|symbol| Name::new(symbol)).collect();
        let display_names = DisplayNames::new(&names);
        names.iter_mut().for_each(|name| display_names.apply(name));
        names
    }

    #[test]
    fn a_display_name_selects_its_kernel_alone_and_in_any_other_build() {
        let padding = "ns::iterator<long, use_default>, ".repeat(8);
        let mut symbols = ["1, 1", "1, 2", "2, 1", "a::Op, 0", "b::Op, 0"]
            .map(|end| format!("gemm<{padding}{end}>"))
            .to_vec();
        symbols.extend(
            [
                "_Z4fillPd",
                "_ZN36_GLOBAL__N__5e1f22a1_4_k_cu_9d1c5a2b4fillEPf",
                "_ZN36_GLOBAL__N__00000000_4_m_cu_9d1c5a2b4fillEPf",
            ]
            .map(str::to_owned),
        );
        let whole = build(&symbols);
        for (at, name) in whole.iter().enumerate() {
            let alone = build(&symbols[at..=at]);
            assert_eq!(selected(name.display(), &whole), [at], "{}", name.display());
            assert_eq!(selected(name.display(), &alone), [0], "{}", name.display());
            assert!(selected(alone[0].display(), &whole).contains(&at), "{}", alone[0].display());
        }
        assert_eq!(selected(whole[0].family(), &whole), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn a_marked_id_selects_one_overload() {
        let overloads = build(&["_Z4fillPf", "_Z4fillPd"].map(str::to_owned));
        let mark = overloads[1].discriminators().flatten().next().unwrap();
        assert_eq!(selected(&overloads[1].marked_id(&mark), &overloads), [1]);
    }

    #[test]
    fn a_label_selects_its_variant_however_it_is_cut() {
        let whole = "matmul [num_warps=4, num_stages=3]";
        let cuts = (3..whole.len() - 2).flat_map(|head| {
            (head..whole.len() - 1)
                .map(move |tail| format!("{}…{}", &whole[..head], &whole[tail..]))
        });
        for text in cuts.chain([whole.to_owned()]) {
            let pattern = Pattern::from(text.as_str());
            assert!(pattern.matches(&Name::new("matmul").into()), "{text}");
            assert!(pattern.allows_variant("num_warps=4, num_stages=3"), "{text}");
            assert!(!pattern.allows_variant("num_warps=4, num_stages=2"), "{text}");
        }
    }
}
