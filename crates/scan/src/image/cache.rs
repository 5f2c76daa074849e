//! What each distinct image gave. Its kernels wait here until all inputs are read, and only then
//! go to the modules that have this image, so that none is copied unless it occurs twice.

use std::sync::{Arc, Mutex, OnceLock};

use cubinspect_model::{ImageId, Kernel, Module, Unit};
use foldhash::HashMap;
use rayon::prelude::*;

use super::store::Handle;
use crate::error::{Error, lock};

/// An image's modules, not yet placed in a file, and what is wrong with it.
#[derive(Clone, Default)]
pub(crate) struct Parsed {
    pub(crate) modules: Vec<Module>,
    pub(crate) fault: Option<Arc<Error>>,
}

#[derive(Default)]
pub(crate) struct Cache {
    payloads: Mutex<HashMap<u128, Arc<OnceLock<Vec<Parsed>>>>>,
    /// By [`ImageId`].
    slots: Mutex<Vec<(Vec<Kernel>, Option<Handle>)>>,
}

impl Cache {
    /// Runs `parse` for the first payload with this key. It must not wait for other threads.
    pub(crate) fn get_or_parse(
        &self,
        key: u128,
        parse: impl FnOnce() -> Vec<Parsed>,
    ) -> Vec<Parsed> {
        let cell = lock(&self.payloads).entry(key).or_default().clone();
        cell.get_or_init(parse).clone()
    }

    /// Takes a unit's kernels, and gives its module the id by which they are found again.
    pub(crate) fn deposit(&self, Unit { module, kernels }: Unit, handle: Option<Handle>) -> Module {
        let mut slots = lock(&self.slots);
        slots.push((kernels, handle));
        Module { image: Some(ImageId::at(slots.len() - 1)), ..module }
    }

    /// Gives each unit its image's kernels. Returns the handles, by [`ImageId`].
    pub(crate) fn distribute<'a>(
        self,
        units: impl Iterator<Item = &'a mut Unit>,
    ) -> Vec<Option<Handle>> {
        let (kernels, handles): (Vec<_>, Vec<_>) = lock(&self.slots).drain(..).unzip();
        let mut holders = Vec::from_iter(kernels.iter().map(|_| Vec::new()));
        for unit in units {
            if let Some(id) = unit.module.image {
                holders[id.index()].push(&mut unit.kernels);
            }
        }
        kernels.into_par_iter().zip(holders).with_min_len(64).for_each(|(kernels, holders)| {
            let copies = std::iter::repeat_n(kernels, holders.len());
            holders.into_iter().zip(copies).for_each(|(holder, copy)| *holder = copy);
        });
        handles
    }
}
