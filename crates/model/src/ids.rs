//! Places in the lists of [`Facts`](crate::Facts).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[schemars(inline)]
        pub struct $name(usize);

        impl $name {
            pub fn at(index: usize) -> $name {
                $name(index)
            }

            pub fn index(self) -> usize {
                self.0
            }
        }
    };
}

id! {
    /// An index into `kernels`.
    KernelId
}

id! {
    /// An index into `modules`.
    ModuleId
}

id! {
    /// One distinct image of a scan. Modules with the same bytes share it.
    ImageId
}
