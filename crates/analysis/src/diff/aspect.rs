//! The ways in which a kernel can get worse.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Aspect {
    Architecture,
    File,
    DebugBuild,
    Body,
    GridWait,
    Wgmma,
    Work,
    Spills,
    Occupancy,
    Stack,
    Code,
    TotalCode,
}

impl Aspect {
    pub fn as_str(self) -> &'static str {
        match self {
            Aspect::Architecture => "architecture",
            Aspect::File => "file",
            Aspect::DebugBuild => "debug-build",
            Aspect::Body => "body",
            Aspect::GridWait => "grid-wait",
            Aspect::Wgmma => "wgmma",
            Aspect::Work => "work",
            Aspect::Spills => "spills",
            Aspect::Occupancy => "occupancy",
            Aspect::Stack => "stack",
            Aspect::Code => "code",
            Aspect::TotalCode => "total-code",
        }
    }
}
