//! A digest of a kernel with all that it reaches: callees, constants and `__device__` variables.
//!
//! They form a graph, and a node's digest covers those of its successors. Where a node lies in its
//! section is left out, so that an unrelated variable or function changes nothing.

use std::ops::Range;

use cubinspect_model::graph::Graph;
use cubinspect_model::{CodeDigest, ConstantRead, Names};
use foldhash::{HashMap, HashSet};
use goblin::elf::Reloc;
use twox_hash::XxHash3_64;

use crate::code::CodeSection;
use crate::cubin::Cubin;
use crate::error::Error;
use crate::linkage::Linkage;

/// What the driver defines. Any other undefined symbol of relocatable code is another module's.
const DRIVER_FUNCTIONS: [&[u8]; 4] = [b"vprintf", b"malloc", b"free", b"__assertfail"];
/// The size of an address in bank 4, which has no symbols.
const SLOT_BYTES: u64 = 8;
/// How many times its own size may be hashed of a cubin. Only overlapping variables come near it.
const MAX_PASSES: usize = 64;

/// What the decoder makes of one function.
pub struct FunctionCode {
    /// Of its instructions and its own constants.
    pub hash: u64,
    pub constant_reads: Vec<ConstantRead>,
}

impl Cubin<'_> {
    /// For each of `kernels`, given by [`CodeSection::function`]. `read` is asked for their callees.
    /// A digest is `None` if the kernel reaches something that is not linked yet.
    pub fn digests(
        &self,
        kernels: Vec<(usize, FunctionCode)>,
        names: &Names,
        read: impl Fn(&CodeSection) -> FunctionCode,
    ) -> Result<Vec<Option<CodeDigest>>, Error> {
        let linkage = Linkage::new(&self.tables)?;
        let mut walk = Walk {
            cubin: self,
            names,
            linkage: &linkage,
            owners: self.functions.iter().enumerate().map(|(at, f)| (f.section, at)).collect(),
            ids: HashMap::default(),
            items: Vec::new(),
            reads: HashMap::default(),
            room: MAX_PASSES.saturating_mul(self.tables.elf.len()),
        };
        let roots: Vec<_> = kernels.iter().map(|(at, _)| walk.id(Item::Function(*at))).collect();
        let mut known: HashMap<_, _> = kernels.into_iter().collect();
        let mut nodes = Vec::new();
        while let Some(item) = walk.items.get(nodes.len()).cloned() {
            nodes.push(match item {
                Item::Function(at) => {
                    walk.function(at, known.remove(&at).unwrap_or_else(|| read(&self.section(at))))
                }
                Item::Data { section, bytes } => walk.data(section, &bytes),
                Item::Prototype(prototype) => walk.prototype(prototype),
            });
        }
        let digests = walk.close(&nodes);
        Ok(roots.iter().map(|&id| digests[id as usize].map(CodeDigest::from_hash)).collect())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Item {
    Function(usize),
    Data {
        section: usize,
        bytes: Range<u64>,
    },
    /// All that a call through a pointer of this prototype may reach.
    Prototype(u32),
}

#[derive(Default)]
struct Node {
    hash: u64,
    /// Their order counts.
    successors: Vec<u32>,
    is_unknown: bool,
}

impl Node {
    fn add(&mut self, bytes: &[u8]) {
        self.hash = XxHash3_64::oneshot_with_seed(self.hash, bytes);
    }

    fn add_numbers<const N: usize>(&mut self, numbers: [u64; N]) {
        self.add(numbers.map(u64::to_le_bytes).as_flattened());
    }

    /// Variables that the host sets differ in nothing but their names.
    fn add_name(&mut self, symbol: &[u8], names: &Names) {
        let has = |part: &str| memchr::memmem::find(symbol, part.as_bytes()).is_some();
        // Literals are numbered through their file, and private names hold a hash of its path.
        if symbol.starts_with(b"$str") || has("__unnamed_") {
            self.add(b"literal");
        } else if has("_INTERNAL_") || has("_GLOBAL__N_") || has("__nv_static_") {
            self.add(names.get(symbol).readable().as_bytes());
        } else {
            self.add(symbol);
        }
    }
}

/// An item's id, and an offset in it.
type Place = (u32, u64);

struct Walk<'a> {
    cubin: &'a Cubin<'a>,
    names: &'a Names,
    linkage: &'a Linkage<'a>,
    /// For each code section, its function.
    owners: HashMap<usize, usize>,
    ids: HashMap<Item, u32>,
    items: Vec<Item>,
    /// By bank and bytes: a module's kernels read the same few constants again and again.
    reads: HashMap<(u8, Option<Range<u32>>), Place>,
    room: usize,
}

impl Walk<'_> {
    fn id(&mut self, item: Item) -> u32 {
        *self.ids.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.room = self.room.saturating_sub(bytes);
        (self.room > 0).then_some(())
    }

    fn function(&mut self, at: usize, code: FunctionCode) -> Node {
        let (linkage, section) = (self.linkage, self.cubin.functions[at].section);
        let mut node = Node { hash: code.hash, ..Node::default() };
        for read in &code.constant_reads {
            node.is_unknown |= self.add_read(&mut node, read).is_none();
        }
        if let Some(relocations) = linkage.relocations.get(&section) {
            for list in [&relocations.own, &relocations.of_banks] {
                node.add_numbers([list.len() as u64]);
                node.is_unknown |= self.add_relocations(&mut node, list, section, 0).is_none();
            }
        }
        if let Some(callees) = linkage.callees.get(&(at as u32)) {
            self.add_functions(&mut node, callees.iter().filter(|&&callee| callee as usize != at));
        }
        for &prototype in linkage.called_prototypes.get(&(at as u32)).into_iter().flatten() {
            node.successors.push(self.id(Item::Prototype(prototype)));
        }
        node
    }

    fn prototype(&mut self, prototype: u32) -> Node {
        let (mut node, targets) = (Node::default(), self.linkage.address_taken.get(&prototype));
        self.add_functions(&mut node, targets.into_iter().flatten());
        node
    }

    /// Those that no relocation has given a place in the code go by their names.
    fn add_functions<'f>(&mut self, node: &mut Node, functions: impl Iterator<Item = &'f u32>) {
        let mut placed: HashSet<_> = node.successors.iter().copied().collect();
        let mut others = Vec::new();
        for &at in functions {
            let id = self.id(Item::Function(at as usize));
            if placed.insert(id) {
                others.push((self.label(id, 0), id));
            }
        }
        others.sort_unstable();
        for (label, id) in others {
            node.add_numbers([label]);
            node.successors.push(id);
        }
    }

    fn add_read(&mut self, node: &mut Node, read: &ConstantRead) -> Option<()> {
        let key = (read.bank, read.bytes.clone());
        let known = self.reads.get(&key).copied();
        let (id, offset) = known.or_else(|| {
            let found = self.find_read(read)?;
            self.reads.insert(key, found);
            Some(found)
        })?;
        node.add_numbers([read.instruction.into(), offset]);
        node.successors.push(id);
        Some(())
    }

    fn find_read(&mut self, read: &ConstantRead) -> Option<Place> {
        let tables = self.linkage.tables;
        let section = tables.banks.iter().find(|(bank, _)| *bank == read.bank)?.1;
        let size = tables.elf.headers.get(section)?.sh_size;
        let wanted = read.bytes.as_ref().map(|bytes| u64::from(bytes.start)..u64::from(bytes.end));
        let start = wanted.as_ref().map_or(0, |wanted| wanted.start);
        let bytes = match wanted.filter(|wanted| wanted.end <= size) {
            None => 0..size,
            Some(wanted) => match self.linkage.variables(section, &wanted) {
                [] => start - start % SLOT_BYTES..wanted.end.next_multiple_of(SLOT_BYTES),
                all @ ([last] | [_, .., last]) => {
                    all[0].bytes.start.min(start)..last.bytes.end.max(wanted.end)
                }
            },
        };
        let offset = start - bytes.start;
        Some((self.id(Item::Data { section, bytes }), offset))
    }

    fn data(&mut self, section: usize, bytes: &Range<u64>) -> Node {
        let mut node = Node::default();
        node.is_unknown = self.add_data(&mut node, section, bytes).is_none();
        node
    }

    fn add_data(&mut self, node: &mut Node, section: usize, bytes: &Range<u64>) -> Option<()> {
        let linkage = self.linkage;
        let contents = linkage.contents(section, bytes)?;
        self.spend(contents.len())?;
        node.add_numbers([bytes.end - bytes.start]);
        node.add(contents);
        for variable in linkage.variables(section, bytes) {
            self.spend(variable.name.len() + 1)?;
            node.add_numbers([variable.bytes.start.wrapping_sub(bytes.start)]);
            node.add_name(variable.name, self.names);
        }
        let all = linkage.relocations.get(&section).map_or(&[][..], |all| &all.own);
        let rest = &all[all.partition_point(|each| each.r_offset < bytes.start)..];
        let inside = &rest[..rest.partition_point(|each| each.r_offset < bytes.end)];
        self.add_relocations(node, inside, section, bytes.start)
    }

    /// `node` starts at `base` in the section `home`.
    fn add_relocations(
        &mut self,
        node: &mut Node,
        relocations: &[Reloc],
        home: usize,
        base: u64,
    ) -> Option<()> {
        for relocation in relocations {
            let symbol = self.linkage.symbol(relocation.r_sym)?;
            self.spend(symbol.name.len() + 1)?;
            let addend = relocation.r_addend.unwrap_or(0).cast_unsigned();
            node.add_numbers([relocation.r_offset - base, relocation.r_type.into(), addend]);
            if let Some(&function) = self.owners.get(&symbol.section) {
                // A return address is no recursion.
                let is_own = symbol.section == home;
                node.add_numbers([symbol.bytes.start, is_own.into()]);
                node.successors.extend((!is_own).then(|| self.id(Item::Function(function))));
            } else if symbol.section == 0 || symbol.bytes.is_empty() {
                // Dynamic shared memory has no size.
                let is_awaited = match symbol.is_function {
                    true => !DRIVER_FUNCTIONS.contains(&symbol.name),
                    false => !symbol.is_weak && !symbol.bytes.is_empty(),
                };
                if is_awaited && self.cubin.is_relocatable {
                    return None;
                }
                node.add_name(symbol.name, self.names);
            } else {
                let (section, bytes) = (symbol.section, symbol.bytes);
                node.successors.push(self.id(Item::Data { section, bytes }));
            }
        }
        Some(())
    }

    /// What tells a node from the others where its successors cannot.
    fn label(&self, id: u32, hash: u64) -> u64 {
        let mut label = Node { hash, ..Node::default() };
        if let Item::Function(at) = self.items[id as usize] {
            label.add_name(self.cubin.functions[at].name, self.names);
        }
        label.hash
    }

    /// The digest of each node. The nodes of a cycle share one part, and go by their labels.
    fn close(&self, nodes: &[Node]) -> Vec<Option<u64>> {
        let mut graph = Graph::default();
        for (id, node) in (0..).zip(nodes) {
            node.successors.iter().for_each(|&successor| graph.add_edge(id, successor));
        }
        // The outer `None` is for a node of the component at hand.
        let mut digests: Vec<Option<Option<u64>>> = vec![None; nodes.len()];
        graph.for_each_component(nodes.len(), |component| {
            let label = |id: u32| match component.len() {
                1 => nodes[id as usize].hash,
                _ => self.label(id, nodes[id as usize].hash),
            };
            let shared = component.iter().try_fold(0u64, |sum, &id| {
                let node = Some(&nodes[id as usize]).filter(|node| !node.is_unknown)?;
                let mut whole = Node { hash: label(id), ..Node::default() };
                for &next in &node.successors {
                    whole.add_numbers([
                        digests[next as usize].unwrap_or_else(|| Some(label(next)))?
                    ]);
                }
                Some(sum.wrapping_add(whole.hash))
            });
            for &id in component {
                let own = |sum: u64| XxHash3_64::oneshot_with_seed(sum, &label(id).to_le_bytes());
                digests[id as usize] = Some(shared.map(own));
            }
        });
        digests.into_iter().map(Option::flatten).collect()
    }
}
