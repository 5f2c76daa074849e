//! Builds a module's kernels from its statements.

use cubinspect_model::graph::{Chain, Condensed, Graph, GroupId, TooLarge};
use cubinspect_model::{
    Arch, Banks, Dim3, Function, InstructionMix, Kernel, KernelKind, Location, Module, ModuleKind,
    Name, Names, Text, Unit,
};
use foldhash::{HashMap, HashSet};

use crate::declarations::{Declarator, Header, Space, TuningDirectives, Type, place};
use crate::error::Fault;
use crate::statement::Statement;
use crate::{classify, specific, tokens};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub names: &'a Names,
    /// Whether to count each kernel's instructions by class.
    pub classify: bool,
}

/// Whatever a dynamic array declares, ptxas aligns it to this.
const MIN_DYNAMIC_ALIGNMENT: u64 = 16;

/// A function or a variable. Its index is its number in the graphs.
enum Node {
    Variable { kind: Type, bytes: u64 },
    Function { local_bytes: u64, is_kernel: bool },
}

/// A function's definition.
struct Body {
    node: u32,
    name: Name,
    is_kernel: bool,
    param_bytes: u64,
    tuning: TuningDirectives,
    instructions: u64,
    mix: InstructionMix,
    effects: classify::Effects,
    /// The file's index and the line of its first `.loc`.
    start: Option<(u64, u64)>,
}

/// What has been read since the last `.version`.
#[derive(Default)]
struct Scope {
    version: Option<Text>,
    arch: Option<Arch>,
    is_debug: bool,
    address_bits: Option<u8>,
    files: HashMap<u64, Text>,
    nodes: Vec<Node>,
    by_name: HashMap<Box<[u8]>, u32>,
    /// Who names whom: what a kernel reaches here counts towards its memory.
    uses: Graph,
    /// Who calls whom, for recursion and local memory.
    calls: Graph,
    bodies: Vec<Body>,
    opcodes: HashSet<Box<[u8]>>,
    /// The alignment at which its `.extern .shared` arrays start, or 0 if it has none.
    dynamic_alignment: u64,
}

pub(crate) struct Builder<'a> {
    options: Options<'a>,
    units: Vec<Unit>,
    scope: Scope,
    open: Option<Body>,
    depth: u64,
    initialising: Initialising,
}

/// The variable whose initialiser is being read.
#[derive(Clone, Copy, Default)]
struct Initialising {
    node: u32,
    /// True for `table[] = {…}`.
    gives_length: bool,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(options: Options<'a>) -> Builder<'a> {
        let scope = Scope::default();
        Builder {
            options,
            units: Vec::new(),
            scope,
            open: None,
            depth: 0,
            initialising: Initialising::default(),
        }
    }

    pub(crate) fn is_between_functions(&self) -> bool {
        self.open.is_none()
    }

    #[inline]
    pub(crate) fn add(&mut self, statement: Statement) -> Result<(), Fault> {
        let misplaced = |what| Err(Fault::Syntax(format!("{what} outside any function")));
        match (statement, &mut self.open) {
            (Statement::Instruction { opcode, operands }, Some(body)) => {
                body.instructions += 1;
                if self.options.classify {
                    let class = classify::of(opcode);
                    body.mix[class] += 1;
                    body.effects.add(opcode, class, operands);
                }
                if !self.scope.opcodes.contains(opcode) {
                    self.scope.opcodes.insert(opcode.into());
                }
                self.scope.note_references(body.node, opcode, operands);
            }
            (Statement::Loc { file, line }, Some(body)) => {
                body.start.get_or_insert((file, line));
            }
            (Statement::Open, Some(_)) => self.depth += 1,
            (Statement::Close, Some(_)) if self.depth > 0 => self.depth -= 1,
            (Statement::Close, Some(_)) => self.scope.bodies.extend(self.open.take()),
            (Statement::Instruction { .. }, None) => return misplaced("an instruction"),
            (Statement::Open | Statement::Close, None) => return misplaced("a brace"),
            (Statement::Definition(_) | Statement::Version(_), Some(body)) => {
                return Err(Fault::Syntax(format!("{} has no closing brace", body.name.display())));
            }
            (Statement::Definition(header), None) => self.define(&header),
            (Statement::Prototype(name), _) => _ = self.scope.function(name),
            (Statement::Variables { kind, declarators, .. }, _) => {
                declarators.iter().for_each(|declarator| self.declare(kind, declarator));
            }
            (Statement::Version(version), None) => {
                self.close_module()?;
                self.scope.version = Some(String::from_utf8_lossy(version).into());
            }
            (Statement::Target(words), _) => {
                let arch = words.iter().find_map(|word| str::from_utf8(word).ok()?.parse().ok());
                self.scope.arch = arch.map(Arch::to_virtual).or(self.scope.arch);
                self.scope.is_debug |= words.contains(&&b"debug"[..]);
            }
            (Statement::AddressSize(bits), _) => self.scope.address_bits = bits.try_into().ok(),
            (Statement::File { index, path }, _) => {
                self.scope.files.insert(index, String::from_utf8_lossy(path).into());
            }
            (Statement::Loc { .. } | Statement::Section | Statement::Other, _) => {}
        }
        Ok(())
    }

    fn define(&mut self, header: &Header) {
        let (node, is_kernel) = (self.scope.function(header.name), header.is_kernel);
        self.scope.nodes[node as usize] = Node::Function { local_bytes: 0, is_kernel };
        self.open = Some(Body {
            node,
            name: self.options.names.get(header.name),
            is_kernel,
            param_bytes: header.param_bytes,
            tuning: header.tuning,
            instructions: 0,
            mix: InstructionMix::default(),
            effects: classify::Effects::default(),
            start: None,
        });
    }

    fn declare(&mut self, kind: Type, declarator: &Declarator) {
        let scope = &mut self.scope;
        // `.extern .shared` is dynamic, and other externs are another module's to count.
        let elements = declarator.elements.filter(|_| !kind.is_extern).unwrap_or(0);
        let bytes = kind.element_bytes.saturating_mul(elements);
        if kind.is_dynamic_shared() {
            scope.dynamic_alignment =
                scope.dynamic_alignment.max(kind.alignment).max(MIN_DYNAMIC_ALIGNMENT);
        }
        let node = scope.nodes.len() as u32;
        scope.nodes.push(Node::Variable { kind, bytes });
        self.initialising = Initialising { node, gives_length: declarator.elements.is_none() };
        let Some(body) = &self.open else {
            scope.by_name.insert(declarator.name.into(), node);
            return;
        };
        scope.uses.add_edge(body.node, node);
        if let (Space::Local, Node::Function { local_bytes, .. }) =
            (kind.space, &mut scope.nodes[body.node as usize])
        {
            *local_bytes = place(*local_bytes, kind.alignment, bytes);
        }
    }

    /// A table of function pointers leads a kernel that reads it to those functions.
    pub(crate) fn refer_from_initialiser(&mut self, name: &[u8]) {
        if let Some(node) = self.scope.used(name) {
            self.scope.uses.add_edge(self.initialising.node, node);
        }
    }

    pub(crate) fn end_initialiser(&mut self, elements: u64) {
        let Initialising { node, gives_length } = self.initialising;
        if gives_length
            && let Some(Node::Variable { kind, bytes }) = self.scope.nodes.get_mut(node as usize)
        {
            *bytes = kind.element_bytes.saturating_mul(elements);
        }
    }

    pub(crate) fn finish(mut self) -> (Vec<Unit>, Result<(), Fault>) {
        let outcome = self.close_module();
        (self.units, outcome)
    }

    fn close_module(&mut self) -> Result<(), Fault> {
        let mut scope = std::mem::take(&mut self.scope);
        if scope.arch.is_none() {
            let no_target = Fault::Syntax("it has no .target directive".to_owned());
            return if scope.bodies.is_empty() { Ok(()) } else { Err(no_target) };
        }
        let bodies = std::mem::take(&mut scope.bodies);
        let mut unit = Unit { module: scope.module(), kernels: Vec::new() };
        let chains = scope.calls.chains(scope.nodes.len(), |node| scope.local_bytes(node));
        let mut reached = ReachableMemory::new(&scope);
        for body in bodies {
            if body.is_kernel {
                let too_large = |TooLarge| Fault::Limit("500,000,000 steps through a call graph");
                let memory = reached.memory(body.node).map_err(too_large)?;
                let chain = chains[body.node as usize];
                unit.kernels.push(scope.kernel(body, memory, chain, self.options.classify));
            } else {
                let instructions = Some(body.instructions);
                unit.module
                    .functions
                    .push(Function { instructions, ..Function::new(body.name, None) });
            }
        }
        self.units.push(unit);
        Ok(())
    }
}

impl Scope {
    fn function(&mut self, name: &[u8]) -> u32 {
        *self.by_name.entry(name.into()).or_insert_with(|| {
            self.nodes.push(Node::Function { local_bytes: 0, is_kernel: false });
            self.nodes.len() as u32 - 1
        })
    }

    /// The node that naming `name` makes use of. A kernel that is named is launched, not called.
    fn used(&self, name: &[u8]) -> Option<u32> {
        let node = *self.by_name.get(name)?;
        (!matches!(self.nodes[node as usize], Node::Function { is_kernel: true, .. }))
            .then_some(node)
    }

    #[inline]
    fn note_references(&mut self, from: u32, opcode: &[u8], operands: &[u8]) {
        let is_call = opcode.starts_with(b"call");
        // Only these can name a variable or a function. Skipping the rest is most of the speed.
        let takes_address = is_call
            || opcode.starts_with(b"mov")
            || opcode.starts_with(b"cvta")
            || memchr::memchr(b'[', operands).is_some();
        if !takes_address {
            return;
        }
        for name in tokens::references(operands) {
            if let Some(node) = self.used(name) {
                self.uses.add_edge(from, node);
                if is_call {
                    self.calls.add_edge(from, node);
                }
            }
        }
    }

    /// The size of those of `nodes` that are variables in `space`, laid out in order.
    fn bytes_in(&self, space: Space, nodes: impl IntoIterator<Item = u32>) -> u64 {
        nodes.into_iter().fold(0, |end, node| match self.nodes[node as usize] {
            Node::Variable { kind, bytes: bytes @ 1.. } if kind.space == space => {
                place(end, kind.alignment, bytes)
            }
            _ => end,
        })
    }

    /// Dynamic arrays follow the static ones, so ptxas pads every kernel of the module for them.
    fn static_shared_bytes(&self, nodes: &[u32]) -> u64 {
        let bytes = self.bytes_in(Space::Shared, nodes.iter().copied());
        place(bytes, self.dynamic_alignment.max(1), 0)
    }

    fn constants(&self, nodes: impl IntoIterator<Item = u32>) -> Banks {
        let mut banks = Banks::default();
        if let bytes @ 1.. = self.bytes_in(Space::Constant, nodes) {
            banks.add(Banks::USER, bytes);
        }
        banks
    }

    fn module(&self) -> Module {
        let all = 0..self.nodes.len() as u32;
        let unsupported = self.version.as_ref().zip(self.arch).and_then(|(version, target)| {
            specific::unsupported(self.opcodes.iter().map(|opcode| &**opcode), version, target)
        });
        Module {
            unsupported_instruction: unsupported.map(Box::new),
            kind: ModuleKind::Ptx,
            arch: self.arch,
            ptx_version: self.version.clone(),
            address_bits: self.address_bits,
            constant_bytes: Some(self.constants(all.clone())),
            global_bytes: Some(self.bytes_in(Space::Global, all)),
            ..Module::default()
        }
    }

    fn local_bytes(&self, node: u32) -> u64 {
        match self.nodes[node as usize] {
            Node::Function { local_bytes, .. } => local_bytes,
            Node::Variable { .. } => 0,
        }
    }

    fn kernel(&self, body: Body, memory: Memory, chain: Chain, classify: bool) -> Kernel {
        let TuningDirectives {
            max_threads,
            required_threads,
            cluster_size,
            max_cluster_blocks,
            grid_counts_clusters,
            min_blocks,
            register_cap,
        } = body.tuning;
        let effects = body.effects;
        let locate = |(file, line)| Some(Location { file: self.files.get(&file)?.clone(), line });
        Kernel {
            name: body.name.into(),
            arch: self.arch,
            kind: KernelKind::Ptx,
            shared_bytes: Some(memory.shared_bytes),
            uses_dynamic_shared: Some(memory.has_dynamic_shared),
            constant_bytes: Some(memory.constants),
            stack_unbounded: chain.is_recursive,
            local_bytes: Some(chain.weight),
            param_bytes: Some(body.param_bytes),
            instructions: Some(body.instructions),
            max_threads: required_threads.or(max_threads).map(Dim3::count),
            required_block: required_threads,
            min_blocks,
            register_cap,
            cluster_size,
            max_cluster_blocks,
            grid_counts_clusters: Some(grid_counts_clusters),
            instruction_mix: classify.then(|| Box::new(body.mix)),
            empty: classify.then_some(effects.is_empty()),
            only_prints: effects.only_prints(),
            debug: Some(self.is_debug),
            // A function that it calls may do the waiting.
            waits_for_grid: (classify && (effects.waits_for_grid || !effects.calls_function))
                .then_some(effects.waits_for_grid),
            location: body.start.and_then(locate),
            ..Kernel::default()
        }
    }
}

/// The variables that count for a kernel because it reaches them.
#[derive(Clone, Default)]
struct Memory {
    shared_bytes: u64,
    has_dynamic_shared: bool,
    constants: Banks,
}

/// Works out each set of variables once, however many kernels reach it.
struct ReachableMemory<'a> {
    scope: &'a Scope,
    graph: Condensed,
    known: HashMap<GroupId, Memory>,
}

impl<'a> ReachableMemory<'a> {
    fn new(scope: &'a Scope) -> ReachableMemory<'a> {
        let counts = |node: u32| match scope.nodes[node as usize] {
            Node::Variable { kind, bytes } => {
                kind.is_dynamic_shared()
                    || bytes > 0 && matches!(kind.space, Space::Shared | Space::Constant)
            }
            Node::Function { .. } => false,
        };
        ReachableMemory {
            scope,
            graph: scope.uses.condense(scope.nodes.len(), counts),
            known: HashMap::default(),
        }
    }

    fn memory(&mut self, kernel: u32) -> Result<Memory, TooLarge> {
        let Some(group) = self.graph.group(kernel) else { return Ok(Memory::default()) };
        if let Some(memory) = self.known.get(&group) {
            return Ok(memory.clone());
        }
        let mut nodes = self.graph.nodes(group)?;
        nodes.sort_unstable();
        let is_dynamic = |&node: &u32| matches!(self.scope.nodes[node as usize], Node::Variable { kind, .. } if kind.is_dynamic_shared());
        let memory = Memory {
            has_dynamic_shared: nodes.iter().any(is_dynamic),
            shared_bytes: self.scope.static_shared_bytes(&nodes),
            constants: self.scope.constants(nodes),
        };
        self.known.insert(group, memory.clone());
        Ok(memory)
    }
}
