//! The choice of a reader for a file.

use std::io::Read;

use crate::binary::{Binary, Image, carve, host, stream};
use crate::buffer::Buffer;
use crate::container::{ar, compressed, tar, zip};
use crate::error::Error;
use crate::found::Found;
use crate::limits::{self, Limit};
use crate::options::Scan;
use crate::sniff::{self, Kind};
use crate::source::{Content, Source};
use crate::text::{self, profile};

const OPTIX_IR: &str = "it is OptiX IR, which has no resource usage until OptiX compiles it at run time. Compile \
    with `-ptx` for what the source declares";

const TILE_IR: &str = "it is Tile IR bytecode, which has no resource usage until it is compiled. \
    Export a cubin, or compile it with `tileiras`";

pub(crate) fn read(source: &Source, content: Content, scan: &Scan) -> Found {
    if source.depth > limits::MAX_NESTING {
        return source.fault(Limit::Nesting);
    }
    match content {
        Content::Bytes(bytes) => read_bytes(source, bytes, scan),
        Content::Stream { input, size } => {
            read_stream(source, input, size, scan).unwrap_or_else(|error| source.fault(error))
        }
    }
}

fn read_bytes(source: &Source, bytes: &[u8], scan: &Scan) -> Found {
    let binary = || Binary::new(source, bytes, None);
    let whole = 0..bytes.len();
    match sniff::kind(bytes) {
        Kind::Cubin => binary().with(Image::cubin(whole)).read(scan),
        Kind::LtoIr => binary().with(Image::lto_ir(whole)).read(scan),
        Kind::Fatbin => binary().with_fatbins(whole, None).read(scan),
        Kind::Elf => host::elf(source, bytes).read(scan),
        Kind::Pe => host::pe(source, bytes).read(scan),
        Kind::Coff => host::coff(source, bytes).read(scan),
        // `--profile` says what it takes, of a file that holds no profile.
        Kind::Other if scan.reads_profiles => Found::default(),
        Kind::Other => carve::search_whole(binary()).opaque().read(scan),
        Kind::CupyEntry => {
            // CuPy takes a cubin's last byte, which is 0, for the end of a string, and drops it.
            let whole = [bytes, &[0]].concat();
            let source = Source { mapping: None, is_named: true, ..source.clone() };
            carve::search_whole(Binary::new(&source, &whole, None)).opaque().read(scan)
        }
        Kind::Text => text::read(source, &mut scan.stream(source, bytes), scan),
        Kind::Profile(kind) => profile::read_binary(source, kind, bytes, scan)
            .unwrap_or_else(|| carve::search_whole(binary()).read(scan)),
        Kind::Ar => ar::read(source, bytes, scan),
        Kind::Zip => zip::read(source, bytes, scan),
        Kind::Tar => tar::read(source, &mut scan.stream(source, bytes), scan),
        Kind::Compressed(method) => compressed::read(source, method, bytes, scan),
        Kind::ThinAr if source.depth == 0 => ar::list_thin(source, bytes, scan),
        Kind::ThinAr => source.fault(Error::PackedThinArchive),
        Kind::OptixIr => source.refuse(OPTIX_IR).counted(),
        Kind::TileIr => source.refuse(TILE_IR).counted(),
        Kind::Unsupported(format) => source.fault(Error::Unsupported(format.to_owned())),
    }
}

/// Text and tar files are read as they come; other kinds are first held in memory.
fn read_stream(
    source: &Source,
    input: &mut dyn Read,
    size: Option<u64>,
    scan: &Scan,
) -> Result<Found, Error> {
    let head = sniff::read_head(input)?;
    let whole = &mut head.as_slice().chain(input);
    let held = Source { mapping: None, is_compressed: false, ..source.clone() };
    match (sniff::kind(&head), size) {
        (Kind::Text, _) => Ok(text::read(source, whole, scan)),
        (Kind::Tar, _) => Ok(tar::read(source, whole, scan)),
        (_, Some(limits::MAX_HELD_BYTES..)) => Err(Limit::Held.into()),
        (kind, Some(size)) => {
            let mut buffer = Buffer::default();
            let bytes = buffer.sized(size as usize)?;
            let holes = &stream::fill(bytes, whole, kind, &head)?;
            Ok(read_bytes(&Source { holes, ..held }, bytes, scan))
        }
        (_, None) => {
            let mut bytes = Vec::new();
            let size = whole.take(limits::MAX_HELD_BYTES).read_to_end(&mut bytes)? as u64;
            if size == limits::MAX_HELD_BYTES {
                return Err(Limit::Held.into());
            }
            Ok(read_bytes(&held, &bytes, scan))
        }
    }
}
