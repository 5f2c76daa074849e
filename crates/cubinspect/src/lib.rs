//! Reads CUDA build artifacts and tells what each kernel uses, with no GPU, driver or toolkit.
//!
//! An input may be a cubin, a fatbin, PTX, a build log, a library, a wheel or a folder. A value
//! that it does not state is `None`, never zero.
//!
//! ```
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
//! let report = cubinspect::Scanner::new()
//!     .kernel("tiled")
//!     .block_size([256, 1, 1])
//!     .scan(["fixtures/bin/zoo.cu13.sm_90.cubin"])?;
//!
//! let kernel = report.kernels().next().expect("a scan that succeeds matches some kernel");
//! assert_eq!(kernel.arch().as_deref(), Some("sm_90"));
//! assert_eq!(kernel.shared_bytes(), Some(4096));
//!
//! let occupancy = kernel.occupancy().expect("a cubin states its registers");
//! assert_eq!((occupancy.blocks_per_sm, occupancy.fraction), (8, 1.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Scanner`] has an option for each flag of the command, and a method for each command that
//! reads inputs. Every result is an [`Output`]: it displays as the command's text, and writes its
//! other formats. A value that has no method here is in the JSON.
//!
//! ```
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
//! use cubinspect::{Format, Output, Scanner, WriteOptions};
//!
//! let scanner = Scanner::new().gpu("h100").budget("max-registers", "128");
//! let report = scanner.check(["fixtures/bin/libzoo.so"])?;
//! assert!(report.errors() > 0, "{report}");
//!
//! let mut comment = Vec::new();
//! report.write(&mut comment, Format::Markdown, &WriteOptions::default())?;
//! println!("{}", scanner.kernel("hungry").show(["fixtures/bin/libzoo.so"])?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Without the default feature `cli`, the command's dependencies are not built. The feature `tune`,
//! which it includes, adds the only method that starts a process.
#![deny(missing_docs)]

mod analyser;
mod answer;
mod baseline_file;
mod commands;
mod diff;
mod error;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod flags;
mod html;
mod input;
mod kernel;
mod output;
mod progress;
mod report;
mod scanner;
mod session;
mod source;

pub use answer::Answer;
pub use commands::LaunchOptions;
#[cfg(feature = "tune")]
pub use commands::TuneOptions;
pub use diff::Diff;
pub use error::Error;
pub use input::{Compiled, Input};
pub use kernel::{Finding, Kernel, Occupancy};
pub use output::{Format, Output, WriteOptions};
pub use progress::Progress;
pub use report::Report;
pub use scanner::Scanner;
