//! From the names in a profile to the symbols that they may stand for.

use cubinspect_model::{Name, Profile, Profiler};
use cubinspect_names::CanonicalName;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

/// Words of a demangled name that its symbol does not spell out.
const ABBREVIATED: &str = "allocator auto basic_iostream basic_istream basic_ostream basic_string \
    bool char char16_t char32_t char8_t char_traits const decltype double float int iostream \
    istream lambda long nullptr operator ostream restrict short signed sizeof std string unsigned \
    void volatile wchar_t __int128 __float128 _Float16 __bf16 __vector _Complex";

/// Past this many names of one function in a profile, all its instances are demangled. With fewer,
/// it is cheaper to look for each name's words in the symbols first.
const MAX_PREFILTERED_NAMES: usize = 64;

/// The symbols of the inputs.
pub(super) struct Symbols<'a> {
    all: HashSet<&'a Name>,
    by_function: HashMap<&'a str, Vec<&'a Name>>,
}

/// Each name of a profile with its symbols. Several make it ambiguous.
pub(super) type Resolved<'a> = HashMap<&'a Name, Vec<&'a Name>>;

impl<'a> Symbols<'a> {
    pub(super) fn new(symbols: impl Iterator<Item = &'a Name>) -> Symbols<'a> {
        let (mut all, mut by_function) = (HashSet::default(), HashMap::<_, Vec<_>>::default());
        for symbol in symbols.filter(|&symbol| all.insert(symbol)) {
            by_function.entry(symbol.function()).or_default().push(symbol);
        }
        Symbols { all, by_function }
    }

    pub(super) fn resolve(&self, profile: &'a Profile) -> Resolved<'a> {
        let names: HashSet<_> = profile.runs.iter().map(|run| &run.name).collect();
        // `--print-kernel-base function` and `cuda_gpu_trace:base` leave nothing but the function.
        let is_bare = |name: &&Name| !name.is_mangled() && !name.symbol().contains(['(', '<', ':']);
        let are_functions = profile.profiler != Profiler::Framework && names.iter().all(is_bare);
        let may_abbreviate = profile.profiler == Profiler::NsightCompute;

        let (mut resolved, mut demangled) = (Resolved::default(), HashMap::<_, Vec<_>>::default());
        for name in names {
            match self.all.get(name) {
                Some(&symbol) => _ = resolved.insert(name, vec![symbol]),
                None if name.is_mangled() => _ = resolved.insert(name, Vec::new()),
                None if are_functions => {
                    _ = resolved.insert(name, self.instances(name.symbol()).to_vec())
                }
                None => demangled
                    .entry(name.canonical_with_parameters().function())
                    .or_default()
                    .push(name),
            }
        }
        resolved.par_extend(demangled.into_par_iter().flat_map_iter(|(function, names)| {
            resolve_instances(names, self.instances(function), may_abbreviate)
        }));
        if may_abbreviate && !are_functions && keeps_namespaces(&resolved) {
            for (name, symbols) in &mut resolved {
                prefer(symbols, |symbol| has_same_key(name, symbol));
            }
        }
        resolved
    }

    fn instances(&self, function: &str) -> &[&'a Name] {
        self.by_function.get(function).map_or(&[], Vec::as_slice)
    }
}

/// Joins a profile's names of one function with its instances, through their canonical forms.
fn resolve_instances<'a>(
    names: Vec<&'a Name>,
    instances: &[&'a Name],
    may_abbreviate: bool,
) -> Resolved<'a> {
    let words: Vec<_> =
        names.iter().map(|name| required_words(name.canonical_with_parameters().key())).collect();
    let may_be_named = |symbol: &&&Name| {
        let holds_all = |words: &Vec<&str>| words.iter().all(|word| symbol.symbol().contains(word));
        words.len() > MAX_PREFILTERED_NAMES || words.iter().any(holds_all)
    };
    let key = |name: &CanonicalName| match may_abbreviate {
        true => name.key_without_namespaces(),
        false => name.key().to_owned(),
    };
    let keyed =
        instances.par_iter().filter(may_be_named).map(|&symbol| (key(symbol.canonical()), symbol));
    let mut by_key = HashMap::<_, Vec<_>>::default();
    for (key, symbol) in keyed.collect::<Vec<_>>() {
        by_key.entry(key).or_default().push(symbol);
    }
    let resolve = |name: &'a Name| {
        let own = name.canonical_with_parameters();
        // A C name has no parameters, and no C++ function is meant by it.
        let is_c_name = !own.has_parameters() && own.key() == own.function() && !may_abbreviate;
        let candidates = by_key.get(&key(own)).filter(|_| !is_c_name);
        (name, best_candidates(name, candidates.cloned().unwrap_or_default()))
    };
    names.into_par_iter().map(resolve).collect()
}

fn best_candidates<'a>(name: &Name, mut candidates: Vec<&'a Name>) -> Vec<&'a Name> {
    let own = name.canonical_with_parameters();
    candidates.retain(|symbol| own.abbreviates(symbol.canonical()));
    own.narrow(&mut candidates, |symbol| symbol.canonical_with_parameters());

    // The key leaves out anonymous and versioned namespaces, which may still tell two apart.
    let is_anonymous = |name: &Name| {
        ["(anonymous namespace)", "unnamed>", "_GLOBAL__N"]
            .iter()
            .any(|mark| name.symbol().contains(mark))
    };
    prefer(&mut candidates, |symbol| is_anonymous(symbol) == is_anonymous(name));
    for word in required_words(name.symbol()) {
        prefer(&mut candidates, |symbol| symbol.symbol().contains(word));
    }
    candidates
}

fn has_same_key(name: &Name, symbol: &Name) -> bool {
    name.canonical_with_parameters().key() == symbol.canonical().key()
}

fn prefer<T>(candidates: &mut Vec<T>, is_better: impl Fn(&T) -> bool) {
    if candidates.len() > 1 && candidates.iter().any(&is_better) {
        candidates.retain(is_better);
    }
}

/// True if the names that are unambiguous show that this profile drops no namespace.
fn keeps_namespaces(resolved: &Resolved) -> bool {
    let unambiguous = || resolved.iter().filter(|(_, symbols)| symbols.len() == 1);
    unambiguous().all(|(name, symbols)| has_same_key(name, symbols[0]))
        && unambiguous().any(|(_, symbols)| symbols[0].canonical().key().contains("::"))
}

/// The identifiers that a symbol of this name must hold, the longest first.
fn required_words(name: &str) -> Vec<&str> {
    let is_required = |word: &&str| {
        word.len() > 3
            && !word.starts_with(|c: char| c.is_ascii_digit())
            && !ABBREVIATED.split(' ').any(|each| each == *word)
    };
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut words: Vec<_> = words.filter(is_required).collect();
    words.sort_unstable_by_key(|word| (std::cmp::Reverse(word.len()), *word));
    words.dedup();
    words
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Run;

    use super::*;

    /// The symbols of the first of `names`.
    fn resolve(profiler: Profiler, names: &[&str], symbols: &[&str]) -> Vec<String> {
        let run = |name: &&str| Run {
            name: Name::new(name),
            gpu: Default::default(),
            shape: Default::default(),
            count: 1,
            duration_ns: None,
            left_out: false,
        };
        let profile =
            Profile { profiler, runs: names.iter().map(run).collect(), ..Profile::default() };
        let symbols: Vec<_> = symbols.iter().map(|symbol| Name::new(symbol)).collect();
        let resolved = Symbols::new(symbols.iter()).resolve(&profile);
        resolved[&profile.runs[0].name].iter().map(|name| name.symbol().to_owned()).collect()
    }

    const GLOBAL: &str = "_Z4fillPf";
    const NESTED: &str = "_ZN2ns4fillEPf";
    const IN_A: &str = "_ZN15_GLOBAL__N__aaa4fillEPf";
    const IN_B: &str = "_ZN15_GLOBAL__N__bbb4fillEPf";

    #[test]
    fn a_whole_name_means_one_symbol_or_a_doubt() {
        let of = |name, symbols| resolve(Profiler::Framework, &[name], symbols);
        assert_eq!(of("fill(float*)", &[GLOBAL, NESTED, IN_A]), [GLOBAL]);
        assert_eq!(of("(anonymous namespace)::fill(float*)", &[GLOBAL, IN_A, IN_B]), [IN_A, IN_B]);
        assert_eq!(of(IN_B, &[IN_A, IN_B]), [IN_B]);
        for (name, symbols) in [(IN_B, &[IN_A]), ("fill(float*)", &[NESTED]), ("fill", &[GLOBAL])] {
            assert!(of(name, symbols).is_empty(), "{name}");
        }
    }

    #[test]
    fn a_version_namespace_tells_two_copies_of_a_library_apart() {
        let symbols = ["_ZN3cub17CUB_200200_800_NS4scanEv", "_ZN3cub17CUB_200200_900_NS4scanEv"];
        let name = "cub::CUB_200200_900_NS::scan()";
        assert_eq!(resolve(Profiler::Framework, &[name], &symbols), [symbols[1]]);
    }

    #[test]
    fn nsight_compute_may_have_dropped_a_namespace() {
        let of = |names, symbols| resolve(Profiler::NsightCompute, names, symbols);
        assert_eq!(of(&["fill(float *)"], &[NESTED]), [NESTED]);
        assert_eq!(of(&["fill(float *)"], &[GLOBAL, NESTED]), [GLOBAL, NESTED]);
        assert_eq!(of(&["fill(float *)", "ns::fill(float *)"], &[GLOBAL, NESTED]), [GLOBAL]);
    }

    #[test]
    fn a_bare_function_stands_for_any_of_its_instances() {
        let of = |symbols| resolve(Profiler::NsightSystems, &["fill"], symbols);
        assert_eq!(of(&[NESTED, "_Z4scanv"]), [NESTED]);
        assert_eq!(of(&[NESTED, IN_A]), [NESTED, IN_A]);
    }
}
