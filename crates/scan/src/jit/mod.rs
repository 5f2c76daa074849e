//! The caches of frameworks that compile kernels at run time.

pub(crate) mod triton;
