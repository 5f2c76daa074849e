//! Shared strings. A library repeats each kernel's name once for each architecture.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, LazyLock, Mutex, Once, OnceLock, PoisonError, Weak};

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::spelling::Spelling;
use crate::{kin, readable};

/// A string that is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(inline)]
pub struct Text(#[schemars(with = "String")] Arc<str>);

impl<T: Into<Arc<str>>> From<T> for Text {
    fn from(text: T) -> Text {
        Text(text.into())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
        String::deserialize(deserializer).map(Text::from)
    }
}

/// A symbol, with readable forms that are worked out once, when first asked for.
#[derive(Clone, JsonSchema)]
#[schemars(inline)]
pub struct Name(#[schemars(with = "String")] Arc<Forms>);

struct Forms {
    symbol: Box<str>,
    /// Symbols run to kilobytes, and are keys in many tables.
    hash: u64,
    kin_key: u64,
    readable: OnceLock<Box<str>>,
    display: OnceLock<Box<str>>,
    /// The names that it must be told apart from.
    kin: OnceLock<Arc<Kin>>,
    spelling: OnceLock<Box<Spelling>>,
    identity: OnceLock<Box<str>>,
    family: OnceLock<Box<str>>,
}

/// Their displays are worked out together, when the first is asked for.
struct Kin {
    members: Vec<Weak<Forms>>,
    is_named: Once,
}

impl Name {
    pub fn new(symbol: &str) -> Name {
        Name(Arc::new(Forms {
            symbol: symbol.into(),
            hash: hash_of(symbol.as_bytes()),
            kin_key: hash_of(kin::key(symbol).as_bytes()),
            readable: OnceLock::new(),
            display: OnceLock::new(),
            kin: OnceLock::new(),
            spelling: OnceLock::new(),
            identity: OnceLock::new(),
            family: OnceLock::new(),
        }))
    }

    /// A name of which only the [identity](Name::identity) is left, as in a baseline.
    pub fn recorded(identity: &str) -> Name {
        let name = Name::new(identity);
        let text = readable::without_digest(identity);
        name.0.readable.get_or_init(|| text.into());
        name.0.identity.get_or_init(|| identity.into());
        name
    }

    pub fn symbol(&self) -> &str {
        &self.0.symbol
    }

    /// The demangled name in full, without parameters and without what changes between builds.
    pub fn readable(&self) -> &str {
        self.0.readable.get_or_init(|| readable::of(self.symbol()).into())
    }

    /// A short form that tells it from the names that it was [introduced](Name::introduce) to.
    pub fn display(&self) -> &str {
        if let Some(kin) = self.0.kin.get() {
            kin.is_named.call_once(|| {
                let members: Vec<_> =
                    kin.members.iter().filter_map(Weak::upgrade).map(Name).collect();
                let relatives: Vec<_> =
                    members.iter().map(|name| (name.symbol(), name.readable())).collect();
                for (name, display) in members.iter().zip(kin::displays(&relatives)) {
                    name.0.display.get_or_init(|| display.into());
                }
            });
        }
        self.0
            .display
            .get_or_init(|| kin::displays(&[(self.symbol(), self.readable())]).remove(0).into())
    }

    /// Equal for names whose displays are worked out together.
    pub fn kin_key(&self) -> u64 {
        self.0.kin_key
    }

    /// Makes the kernels of a build known to each other. It demangles nothing.
    pub fn introduce<'a>(names: impl Iterator<Item = &'a Name>) {
        let mut groups = foldhash::HashMap::<u64, Vec<&Name>>::default();
        let mut seen = foldhash::HashSet::default();
        for name in names.filter(|name| seen.insert(Arc::as_ptr(&name.0))) {
            groups.entry(name.kin_key()).or_default().push(name);
        }
        for group in groups.into_values().filter(|group| group.len() > 1) {
            let members = group.iter().map(|name| Arc::downgrade(&name.0)).collect();
            let kin = Arc::new(Kin { members, is_named: Once::new() });
            group.iter().for_each(|name| _ = name.0.kin.set(Arc::clone(&kin)));
        }
    }

    /// What every tool's spelling of it has in common, without its parameters.
    pub fn spelling(&self) -> &Spelling {
        self.0.spelling.get_or_init(|| Spelling::of_readable(self.readable()).into())
    }

    /// True if its identity holds only a part of it.
    pub fn is_long(&self) -> bool {
        self.shortened().len() < self.identity().len()
    }

    /// The shortened form that its identity holds, which patterns may be written against.
    pub(crate) fn shortened(&self) -> &str {
        readable::without_digest(self.identity())
    }

    /// The name without its template arguments, which the instances of a template share.
    pub fn family(&self) -> &str {
        self.0.family.get_or_init(|| readable::without_arguments(self.readable()).into())
    }

    /// What identifies the kernel from build to build, short enough to stand in a baseline.
    pub fn identity(&self) -> &str {
        self.0.identity.get_or_init(|| readable::identity(self.readable()).into())
    }

    /// The source file that the symbol of a `static` or anonymous kernel names, as `blur_cu`.
    pub fn source_stem(&self) -> Option<&str> {
        readable::source_stem(self.symbol())
    }

    /// A digest of the whole symbol, less what changes between builds.
    pub fn stable_digest(&self) -> u32 {
        readable::digest(&readable::stable_symbol(self.symbol())) as u32
    }

    /// A digest of the parameter types, which tells overloads apart. `None` for a C name.
    pub fn signature(&self) -> Option<u32> {
        readable::with_parameters(self.symbol()).map(|text| readable::digest(&text) as u32)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Name) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.symbol() == other.symbol()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

fn hash_of(symbol: &[u8]) -> u64 {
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

/// Hands out one [`Name`] for each distinct symbol, to any thread.
#[derive(Debug, Default)]
pub struct Names([Mutex<HashTable<(u64, Name)>>; 32]);

impl Names {
    pub fn get(&self, symbol: &[u8]) -> Name {
        // The table indexes by the low bits and tags by the high ones.
        let hash = hash_of(symbol);
        let shard = &self.0[(hash >> 40) as usize % self.0.len()];
        let mut names = shard.lock().unwrap_or_else(PoisonError::into_inner);
        // A name that is not UTF-8 is kept in its lossy form, and known again by its hash alone.
        let is_same = |(other, name): &(u64, Name)| {
            *other == hash && (name.0.hash != hash || name.symbol().as_bytes() == symbol)
        };
        let entry = names.entry(hash, is_same, |(hash, _)| *hash);
        // The strict check is several times faster than the lossy one on the usual valid name.
        let text =
            || str::from_utf8(symbol).map_or_else(|_| String::from_utf8_lossy(symbol), Cow::from);
        entry.or_insert_with(|| (hash, Name::new(&text()))).get().1.clone()
    }
}

impl Spelling {
    /// With the parameters, which cost a second demangling. For the key alone, there is
    /// [`Name::spelling`].
    pub fn of_symbol(name: &Name) -> Spelling {
        Spelling::with_parameters(name.symbol(), name.readable())
    }
}

const UNNAMED: &str = "(unnamed)";

/// A kernel's name, which the oldest logs do not give. In JSON it is `name` and `display_name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelName(pub Option<Name>);

impl KernelName {
    pub fn display(&self) -> &str {
        self.0.as_ref().map_or(UNNAMED, Name::display)
    }

    pub fn identity(&self) -> &str {
        self.0.as_ref().map_or(UNNAMED, Name::identity)
    }

    pub fn family(&self) -> &str {
        self.0.as_ref().map_or(UNNAMED, Name::family)
    }
}

impl From<Name> for KernelName {
    fn from(name: Name) -> KernelName {
        KernelName(Some(name))
    }
}

#[derive(Serialize, JsonSchema)]
struct NameKeys<'a> {
    /// The symbol as it stands. Null in a log that gives none.
    name: Option<&'a str>,
    /// A short readable form.
    display_name: &'a str,
}

impl Serialize for KernelName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.0.as_ref().map(Name::symbol);
        NameKeys { name, display_name: self.display() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KernelName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<KernelName, D::Error> {
        #[derive(Deserialize)]
        struct Key {
            name: Option<Name>,
        }
        Ok(KernelName(Key::deserialize(deserializer)?.name))
    }
}

impl JsonSchema for KernelName {
    fn schema_name() -> Cow<'static, str> {
        "KernelName".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        NameKeys::json_schema(generator)
    }
}
