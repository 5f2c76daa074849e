//! The class of a PTX instruction, from its opcode and modifiers, and what a body does.

use cubinspect_model::Class;

pub(crate) fn of(opcode: &[u8]) -> Class {
    let mut parts = opcode.split(|&byte| byte == b'.');
    match parts.next().unwrap_or_default() {
        b"mov" | b"selp" | b"slct" | b"prmt" | b"shfl" | b"cvta" => Class::Move,
        b"cvt" => Class::Conversion,
        b"bra" | b"brx" | b"call" | b"ret" | b"exit" | b"trap" | b"brkpt" => Class::Branch,
        b"bar" | b"barrier" | b"mbarrier" | b"membar" | b"fence" => Class::Barrier,
        b"ldmatrix" | b"stmatrix" => Class::Shared,
        b"mma" => Class::Tensor,
        b"wmma" | b"wgmma" | b"tcgen05" if parts.clone().any(|part| part.starts_with(b"mma")) => {
            Class::Tensor
        }
        // A copy names two spaces and counts as global.
        b"cp" if parts.clone().any(|part| part == b"global") => Class::Global,
        b"ld" | b"ldu" | b"st" | b"atom" | b"red" | b"wmma" => {
            parts.find_map(space).unwrap_or(Class::Other)
        }
        b"add" | b"sub" | b"mul" | b"mad" | b"fma" | b"div" | b"rem" | b"abs" | b"neg" | b"min"
        | b"max" | b"rcp" | b"sqrt" | b"rsqrt" | b"sin" | b"cos" | b"lg2" | b"ex2" | b"tanh"
        | b"set" | b"setp" | b"testp" | b"copysign" => {
            parts.rev().find_map(float).unwrap_or(Class::Integer)
        }
        b"and" | b"or" | b"xor" | b"not" | b"cnot" | b"lop3" | b"shl" | b"shr" | b"shf"
        | b"addc" | b"subc" | b"madc" | b"mul24" | b"mad24" | b"sad" | b"popc" | b"clz"
        | b"bfind" | b"brev" | b"bfe" | b"bfi" | b"bmsk" | b"szext" | b"dp4a" | b"dp2a" => {
            Class::Integer
        }
        _ => Class::Other,
    }
}

fn space(modifier: &[u8]) -> Option<Class> {
    match modifier.split(|&byte| byte == b':').next()? {
        b"global" => Some(Class::Global),
        b"shared" => Some(Class::Shared),
        b"local" => Some(Class::Local),
        b"param" | b"const" => Some(Class::Move),
        _ => None,
    }
}

fn float(modifier: &[u8]) -> Option<Class> {
    match modifier {
        b"f64" => Some(Class::Fp64),
        b"f32" | b"f32x2" => Some(Class::Fp32),
        b"f16" | b"f16x2" | b"bf16" | b"bf16x2" => Some(Class::Half),
        _ => None,
    }
}

/// What the instructions of a body add up to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effects {
    /// More than to trap or return.
    does_anything: bool,
    /// More than it takes to print a message.
    does_work: bool,
    reads_parameter: bool,
    prints: bool,
    pub(crate) waits_for_grid: bool,
    /// It calls more than `printf` and `assert` do.
    pub(crate) calls_function: bool,
}

impl Effects {
    pub(crate) fn add(&mut self, opcode: &[u8], class: Class, operands: &[u8]) {
        let names = |text: &[u8]| memchr::memmem::find(operands, text).is_some();
        if opcode.starts_with(b"ld.param") {
            self.reads_parameter = self.reads_parameter || !names(b"retval");
            return;
        }
        self.does_anything |= !matches!(opcode, b"ret" | b"ret.uni" | b"exit" | b"trap");
        self.waits_for_grid |= opcode == b"griddepcontrol.wait";
        if opcode.starts_with(b"call") {
            let prints = names(b"vprintf") || names(b"__assertfail");
            self.prints |= prints;
            self.calls_function |= !prints;
        }
        self.does_work |=
            !matches!(class, Class::Move | Class::Integer | Class::Branch | Class::Local);
    }

    pub(crate) fn only_prints(self) -> bool {
        self.prints && !(self.does_work || self.calls_function || self.reads_parameter)
    }

    pub(crate) fn is_empty(self) -> bool {
        !self.does_anything || self.only_prints()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_type_or_the_space_gives_the_class() {
        for (opcode, class) in [
            ("fma.rn.f64", Class::Fp64),
            ("add.s32", Class::Integer),
            ("ld.shared::cta.v2.f32", Class::Shared),
            ("cp.async.ca.shared.global", Class::Global),
            ("wgmma.mma_async.sync", Class::Tensor),
            ("wgmma.fence.sync", Class::Other),
        ] {
            assert_eq!(of(opcode.as_bytes()), class, "{opcode}");
        }
    }
}
