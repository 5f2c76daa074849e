//! A symbol, and all that derives from it.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashMapExt, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::canonical::CanonicalName;
use crate::{display, mangled, stable};

/// A symbol. It is cheap to clone, and each of its forms is computed once, on first use.
#[derive(Clone, JsonSchema)]
#[schemars(inline, with = "String")]
pub struct Name {
    forms: Arc<Forms>,
    /// The kernels of its build that have the same function name, if there are others.
    siblings: Option<Arc<Siblings>>,
}

#[derive(Default)]
struct Forms {
    symbol: Box<str>,
    /// Symbols run to kilobytes, and are keys in many tables.
    hash: u64,
    /// Of a mangled function name. It is taken while the symbol is in the reading thread's cache.
    function_hash: Option<u64>,
    readable: OnceLock<Box<str>>,
    identity: OnceLock<Box<str>>,
    family: OnceLock<Box<str>>,
    /// The display name where it has no siblings.
    display: OnceLock<Box<str>>,
    canonical: OnceLock<Box<CanonicalName>>,
    with_parameters: OnceLock<Box<CanonicalName>>,
}

impl Name {
    pub fn new(symbol: &str) -> Name {
        let function = mangled::function(stable::without_file_hash(symbol));
        let function_hash = function.map(|function| hash_of(function.as_bytes()));
        let forms = Forms {
            symbol: symbol.into(),
            hash: hash_of(symbol.as_bytes()),
            function_hash,
            ..Forms::default()
        };
        Name { forms: Arc::new(forms), siblings: None }
    }

    /// A name of which only the [identity](Name::identity) is left, as in a baseline.
    pub fn recorded(identity: &str) -> Name {
        // Release 0.1 kept them.
        let identity = stable::without_numba_tags(identity);
        let name = Name::new(identity);
        name.forms.readable.get_or_init(|| stable::without_digest(identity).into());
        name.forms.identity.get_or_init(|| identity.into());
        name
    }

    pub fn symbol(&self) -> &str {
        &self.forms.symbol
    }

    pub(crate) fn symbol_hash(&self) -> u64 {
        self.forms.hash
    }

    pub fn is_mangled(&self) -> bool {
        stable::without_file_hash(self.symbol()).starts_with("_Z")
    }

    /// The demangled name in full, without parameters and without what changes between builds.
    pub fn readable(&self) -> &str {
        self.forms.readable.get_or_init(|| stable::readable(self.symbol()).into())
    }

    /// The function's own name, without namespaces or template arguments. It seldom demangles.
    pub fn function(&self) -> &str {
        let symbol = stable::without_file_hash(self.symbol());
        let is_c_name = || !self.is_mangled() && !symbol.contains(['<', '(', ':', ' ']);
        mangled::function(symbol)
            .or_else(|| is_c_name().then_some(symbol))
            .unwrap_or_else(|| self.canonical().function())
    }

    /// The name without its template arguments, which the instances of a template share.
    pub fn family(&self) -> &str {
        self.forms.family.get_or_init(|| display::family(self.readable()).into())
    }

    /// What identifies the kernel from build to build, short enough to stand in a baseline.
    pub fn identity(&self) -> &str {
        self.forms.identity.get_or_init(|| stable::identity(self.readable()).into())
    }

    /// Its identity without the digest that ends a long one.
    pub(crate) fn shortened(&self) -> &str {
        stable::without_digest(self.identity())
    }

    /// True if its identity holds only a part of it.
    pub fn is_long(&self) -> bool {
        self.shortened().len() < self.identity().len()
    }

    /// What may tell it from another symbol of the same identity, the most stable first: a digest of
    /// its parameters, the source file of a private kernel, and a digest of the whole symbol.
    pub fn discriminators(&self) -> impl Iterator<Item = Option<String>> {
        stable::DISCRIMINATORS.iter().map(|discriminator| discriminator(self.symbol()))
    }

    /// The id of a kernel that needs `mark` to tell it from others of its identity.
    pub fn marked_id(&self, mark: &str) -> String {
        [self.identity(), stable::MARK_SEPARATOR, mark].concat()
    }

    /// True if `mark`, which joins discriminators with dots, may be this symbol's.
    pub fn has_mark(&self, mark: &str) -> bool {
        mark.split('.').all(|part| self.discriminators().flatten().any(|own| own == part))
    }

    /// The form in which it compares with any tool's spelling. It may lack the parameters.
    pub fn canonical(&self) -> &CanonicalName {
        self.forms.canonical.get_or_init(|| CanonicalName::parse(self.readable()).into())
    }

    pub fn is_from_numba(&self) -> bool {
        stable::is_from_numba(self.symbol())
    }

    /// `(float*, int)`, for a mangled name.
    pub fn parameters(&self) -> Option<String> {
        stable::parameters(self.symbol())
    }

    /// The canonical form with the parameters, which cost a second demangling.
    pub fn canonical_with_parameters(&self) -> &CanonicalName {
        self.forms.with_parameters.get_or_init(|| {
            Box::new(match stable::parameters(self.symbol()) {
                Some(list) => self.canonical().clone().with_parameters(&list),
                None if self.is_mangled() => self.canonical().clone(),
                None => CanonicalName::parse(stable::without_file_hash(self.symbol())),
            })
        })
    }

    /// A short form that tells it from the other kernels of its [build](DisplayNames).
    pub fn display(&self) -> &str {
        match &self.siblings {
            Some(siblings) => &siblings.displays()[self],
            None => self.forms.display.get_or_init(|| {
                display::names(&[(self.symbol(), self.readable())]).remove(0).into()
            }),
        }
    }

    /// True if `text` is the display name of another kernel of its build, and not its own.
    pub(crate) fn is_display_of_sibling(&self, text: &str) -> bool {
        self.siblings.as_ref().is_some_and(|siblings| {
            let texts =
                siblings.texts.get_or_init(|| siblings.displays().values().cloned().collect());
            texts.contains(text) && self.display() != text
        })
    }
}

/// Kernels with one function name, whose display names depend on each other.
#[derive(Default)]
struct Siblings {
    names: Vec<Name>,
    displays: OnceLock<HashMap<Name, Arc<str>>>,
    texts: OnceLock<HashSet<Arc<str>>>,
}

impl Siblings {
    fn displays(&self) -> &HashMap<Name, Arc<str>> {
        self.displays.get_or_init(|| {
            let texts: Vec<_> =
                self.names.iter().map(|name| (name.symbol(), name.readable())).collect();
            self.names
                .iter()
                .cloned()
                .zip(display::names(&texts).into_iter().map(Arc::from))
                .collect()
        })
    }
}

/// The display names of one build's kernels. They are computed on first use, a template at a time.
pub struct DisplayNames(HashMap<Name, Arc<Siblings>>);

impl DisplayNames {
    pub fn new<'a>(kernels: impl IntoIterator<Item = &'a Name>) -> DisplayNames {
        let mut by_function = HashMap::<u64, Vec<Name>>::default();
        let names = HashSet::from_iter(kernels);
        let count = names.len();
        for name in names {
            let alone = Name { forms: Arc::clone(&name.forms), siblings: None };
            let function =
                name.forms.function_hash.unwrap_or_else(|| hash_of(name.function().as_bytes()));
            by_function.entry(function).or_default().push(alone);
        }
        let mut by_name = HashMap::with_capacity(count);
        for names in by_function.into_values().filter(|names| names.len() > 1) {
            let siblings = Arc::new(Siblings { names, ..Siblings::default() });
            by_name.extend(siblings.names.iter().map(|name| (name.clone(), Arc::clone(&siblings))));
        }
        DisplayNames(by_name)
    }

    /// Makes this copy of a name display as in this build. Its clones stay as they are.
    pub fn apply(&self, name: &mut Name) {
        name.siblings = self.0.get(name).cloned();
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Name) -> bool {
        Arc::ptr_eq(&self.forms, &other.forms) || self.symbol() == other.symbol()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.forms.hash);
    }
}

pub(crate) fn hash_of(symbol: &[u8]) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one(symbol)
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.symbol().fmt(f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.symbol())
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Name, D::Error> {
        Ok(Name::new(&String::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_overloads_and_demangled_names_share_their_function() {
        for symbol in [
            "_Z4scanIiEvv",
            "_ZN3cub6detail4scanIN2ns1aEEEvv",
            "_ZL4scan3Foo",
            "void a::scan<int>(int)",
            "scan",
        ] {
            assert_eq!(Name::new(symbol).function(), "scan", "{symbol}");
        }
    }

    #[test]
    fn a_return_type_is_no_part_of_a_name() {
        for result in [
            "void",
            "std::enable_if<(((8)>(0)))&&a::B<float>::exists, void>::type",
            "std::enable_if<!T1, void>::type",
            "decltype ((f)({parm#1}))",
        ] {
            for scope in ["", "(anonymous namespace)::", "<unnamed>::", "unnamed>::"] {
                let name =
                    Name::new(&format!("{result} {scope}a::k<unsigned int, 8>(float*, int)"));
                let plain = Name::new("a::k<unsigned int, 8>");
                assert_eq!(name.canonical_with_parameters().key(), plain.canonical().key());
                assert!(!name.readable().contains(result), "{name:?}");
            }
        }
    }

    #[test]
    fn one_name_displays_differently_in_each_build() {
        let [float, double] = ["_Z4fillPf", "_Z4fillPd"].map(Name::new);
        let (mut with_overload, mut alone) = (float.clone(), float.clone());
        assert_eq!(float.display(), "fill");
        DisplayNames::new([&float, &double]).apply(&mut with_overload);
        DisplayNames::new([&with_overload]).apply(&mut alone);
        assert_eq!(
            [&with_overload, &alone, &float].map(Name::display),
            ["fill(float*)", "fill", "fill"]
        );
    }
}
