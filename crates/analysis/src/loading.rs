//! What it takes to load an image, beyond being built for the right GPU.

use cubinspect_gpu::ptx::{PtxVersion, has_32_bit_addressing};
use cubinspect_gpu::{Driver, compatibility};
use cubinspect_model::{Arch, Capability, Kernel, Module, ModuleKind, Name};
use foldhash::HashMap;

/// Why the driver refuses code that is meant for the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    NoSuchVersion(PtxVersion),
    VersionBelowTarget {
        version: PtxVersion,
        least: PtxVersion,
    },
    NarrowAddresses,
    /// See [`Module::unsupported_instruction`].
    UnsupportedInstruction,
    /// Those of one kernel, which keep the whole module from compiling.
    TooManyParameters,
    /// One of the `-rdc` objects has no code for the GPU, so none can be linked for it.
    UnlinkableObject,
}

fn version(module: &Module) -> Option<PtxVersion> {
    PtxVersion::parse(module.ptx_version.as_ref().filter(|_| module.kind == ModuleKind::Ptx)?)
}

/// What keeps this PTX from compiling for the GPU. For its own target, that is for any.
pub fn flaw(module: &Module, gpu: Capability) -> Option<Flaw> {
    // Of PTX that was not parsed, only a fatbin's header is known.
    let version = module.global_bytes.and(version(module))?;
    if !version.exists() {
        return Some(Flaw::NoSuchVersion(version));
    }
    if let Some(least) = PtxVersion::least_for(module.arch?).filter(|&least| version < least) {
        return Some(Flaw::VersionBelowTarget { version, least });
    }
    if module.unsupported_instruction.is_some() {
        return Some(Flaw::UnsupportedInstruction);
    }
    (module.address_bits == Some(32) && !has_32_bit_addressing(gpu))
        .then_some(Flaw::NarrowAddresses)
}

/// The module's version of PTX and its limit on parameters, if this kernel passes that.
pub fn broken_parameter_limit(kernel: &Kernel, module: &Module) -> Option<(PtxVersion, u64)> {
    let version = version(module)?;
    let limit = version.max_param_bytes(module.arch?.capability);
    (kernel.param_bytes? > limit).then_some((version, limit))
}

/// The newest of what the GPU and the image's toolkit, compression and code each need.
pub(crate) fn driver(image: &Module, gpu: Capability) -> Option<Driver> {
    let needs = [
        Driver::for_gpu(gpu),
        image.toolkit.as_deref().and_then(Driver::for_toolkit),
        image.compression.as_deref().and_then(Driver::for_compression),
        version(image).map(Driver::for_ptx),
        (image.kind == ModuleKind::TileIr).then_some(Driver::FOR_TILE_IR),
        image.arch.and_then(|arch| Driver::for_code(arch, gpu)),
    ];
    needs.into_iter().max().flatten()
}

/// The objects that one file's `-rdc` code was linked from. Where the linked code has no image for
/// a GPU, the driver compiles these and links them anew.
#[derive(Debug, Default)]
pub(crate) struct LinkInputs<'a> {
    /// Each object's images.
    objects: Vec<Vec<(Arch, &'a Module)>>,
    object_of_kernel: HashMap<&'a Name, usize>,
}

/// What the driver makes of [`LinkInputs`] on one GPU.
pub(crate) struct Link<'a> {
    inputs: &'a LinkInputs<'a>,
    /// One for each object. `None` if some object has none.
    images: Option<Vec<&'a Module>>,
    pub(crate) driver: Option<Driver>,
}

impl<'a> LinkInputs<'a> {
    pub(crate) fn add_object(&mut self, images: &'a [Module]) {
        for name in images.iter().flat_map(|image| image.entries.iter().flatten()) {
            self.object_of_kernel.insert(name, self.objects.len());
        }
        let loadable = images.iter().filter(|image| image.kind != ModuleKind::LtoIr);
        self.objects.push(loadable.filter_map(|image| Some((image.arch?, image))).collect());
    }

    pub(crate) fn link(&'a self, gpu: Capability) -> Link<'a> {
        let choose = |object: &Vec<_>| Some(compatibility::choose(object.iter().copied(), gpu)?.1);
        let images: Option<Vec<_>> = self.objects.iter().map(choose).collect();
        let driver = images.iter().flatten().filter_map(|image| driver(image, gpu)).max();
        Link { inputs: self, images, driver }
    }
}

impl<'a> Link<'a> {
    /// The image that a kernel comes from. `None` if no object has PTX of it for this GPU.
    pub(crate) fn image_of(
        &self,
        kernel: &Name,
        gpu: Capability,
    ) -> Option<Result<&'a Module, Flaw>> {
        let object = *self.inputs.object_of_kernel.get(kernel)?;
        compatibility::choose(self.inputs.objects[object].iter().copied(), gpu)?;
        Some(self.images.as_ref().map(|images| images[object]).ok_or(Flaw::UnlinkableObject))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ptx(version: &str, target: &str) -> Module {
        let (ptx_version, arch) = (Some(version.into()), target.parse().ok());
        Module {
            kind: ModuleKind::Ptx,
            ptx_version,
            arch,
            global_bytes: Some(0),
            ..Module::default()
        }
    }

    #[test]
    fn narrow_addresses_end_with_hopper() {
        let module = Module { address_bits: Some(32), ..ptx("5.0", "compute_60") };
        assert_eq!(
            [89, 90].map(|gpu| flaw(&module, Capability(gpu))),
            [None, Some(Flaw::NarrowAddresses)]
        );
    }

    #[test]
    fn the_driver_is_the_newest_that_anything_needs() {
        let named = |module: &Module, gpu| driver(module, Capability(gpu)).unwrap().to_string();
        let old = ptx("7.3", "compute_70");
        assert_eq!(named(&old, 80), "CUDA 11.3 (r465)");
        assert_eq!(named(&old, 120), "CUDA 12.8 (r570)");
        assert_eq!(
            named(&Module { compression: Some("zstd".into()), ..old }, 80),
            "CUDA 12.4 (r550)"
        );
    }
}
