//! What the reader must know of how two kernels were paired.

use cubinspect_model::units::listed;
use cubinspect_model::{Arch, KernelKind, Name};
use cubinspect_names::{argument_words, contrast};
use foldhash::HashSet;
use indexmap::IndexSet;

use super::evidence;
use super::side::SideKernel;

const WORDS_LISTED: usize = 4;

/// Each name is cut down to the arguments that the other lacks.
pub(super) fn of_arguments(old: &SideKernel, new: &SideKernel) -> String {
    const LEAD: &str = "its template arguments changed from";
    let is_cut = |side: &SideKernel| {
        side.evidence().is_some() && side.kernel().symbol().is_some_and(Name::is_long)
    };
    let [was, now] = [old, new].map(|side| side.kernel().symbol().map_or("", Name::readable));
    if !is_cut(old) && !is_cut(new) {
        let [was, now] = contrast(was, now);
        return format!("{LEAD} {was} to {now}");
    }
    // A baseline keeps a long name without its middle, where the change may be.
    let words_beyond = |name, other: &SideKernel| {
        let known = match other.evidence().and_then(|recorded| recorded.arguments.as_ref()) {
            Some(sketch) => evidence::read_sketch(sketch),
            None if is_cut(other) => return String::new(),
            None => evidence::codes(other.kernel().symbol().map_or("", Name::readable)),
        };
        let known = HashSet::from_iter(known);
        let words =
            argument_words(whole_words(name).as_str()).map(str::to_owned).collect::<IndexSet<_>>();
        listed(words.iter().filter(|word| !known.contains(&evidence::code(word))), WORDS_LISTED)
    };
    let parts = [("without", words_beyond(was, new)), ("with", words_beyond(now, old))];
    let parts = parts.iter().filter(|(_, words)| !words.is_empty());
    let parts: Vec<_> = parts.map(|(how, words)| format!("{how} {words}")).collect();
    match parts.is_empty() {
        true => format!("{LEAD} {was}"),
        false => format!("{LEAD} {was}: it is now {}", parts.join(", and ")),
    }
}

/// A shortened name without the two words that the cut may have split.
fn whole_words(name: &str) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    name.split_once('…').map_or(name.to_owned(), |(head, tail)| {
        format!("{} {}", head.trim_end_matches(is_in_word), tail.trim_start_matches(is_in_word))
    })
}

/// For a pair of one name.
pub(super) fn of_architecture(old: &SideKernel, new: &SideKernel) -> Option<String> {
    let (was, now) = (old.kernel(), new.kernel());
    let how = if was.kind == KernelKind::Profile { "ran on" } else { "was built for" };
    (was.arch != now.arch).then(|| format!("it {how} {}", Arch::label(was.arch)))
}
