/// Why an image cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cut short or damaged: {what} needs {size} bytes at offset {offset:#x}, \
         but the data ends at {available:#x}"
    )]
    Truncated { what: &'static str, offset: u64, size: u64, available: usize },
    #[error("damaged: {0}")]
    Fatbin(#[from] FatbinDamage),
    #[error("damaged: {0}")]
    Cubin(#[from] CubinDamage),
    #[error("cubin ABI version {0} is newer than this cubinspect; upgrade it")]
    NewerAbi(u8),
    #[error("an image of kind {0} is damaged, or newer than this cubinspect")]
    UnknownKind(u16),
    #[error("past the limit of {0}")]
    Limit(&'static str),
}

/// What is wrong with a cubin, or with the ELF file around it.
#[derive(Debug, thiserror::Error)]
pub enum CubinDamage {
    #[error(transparent)]
    Elf(goblin::error::Error),
    #[error("it is not an ELF file for a GPU")]
    NotForGpu,
    #[error("its ELF flags {0:#x} name no architecture")]
    NoArchitecture(u32),
    #[error("it refers to a section {0} that is not there")]
    MissingSection(usize),
    #[error("a section's name lies outside the table of names")]
    SectionName,
    #[error("it has no symbol table")]
    NoSymbolTable,
    #[error("symbol {0} has no name")]
    SymbolName(usize),
    #[error("its sections or symbol names overlap")]
    Overlap,
    #[error("no attribute record at offset {0:#x} of a .nv.info or .nv.compat section")]
    Attribute(usize),
    #[error("kernel {0} lacks its code or its attributes")]
    IncompleteKernel(cubinspect_model::Text),
    #[error(".debug_line: {0}")]
    LineTable(gimli::Error),
}

impl From<goblin::error::Error> for Error {
    fn from(error: goblin::error::Error) -> Error {
        CubinDamage::Elf(error).into()
    }
}

/// What is wrong with a fatbin, or with the compressed data of an image.
#[derive(Debug, thiserror::Error)]
pub enum FatbinDamage {
    #[error("expected a fatbin header")]
    NoHeader,
    #[error("a fatbin header of version {version} and {bytes} bytes")]
    Header { version: u16, bytes: u16 },
    #[error("an image's header of {0} bytes")]
    ShortImageHeader(u64),
    #[error("an image lies outside its pack, or over another")]
    OutsidePack,
    #[error("a pack's count of images does not match its list")]
    PackCount,
    #[error("an image is larger than the room that it is given")]
    Overflow,
    #[error("an image for SM number {0}")]
    SmNumber(u32),
    #[error("its LZ4 data does not decode within the stated size")]
    Lz4,
    #[error("zstd data: {0}")]
    Zstd(std::io::Error),
    #[error("it decodes to {written} bytes, not {stated}")]
    DecodedSize { written: usize, stated: usize },
}
