//! Triton and TorchInductor caches, where `NAME.json` beside `NAME.cubin` records the launch.

use cubinspect_model::{Dim3, Launch, TritonOptions};
use serde::Deserialize;
use serde_json::Value;

use super::sidecar::SidecarKind;
use super::triton_options::PtxasOptions;

#[derive(Deserialize)]
struct Metadata {
    num_warps: u32,
    shared: u64,
    num_stages: Option<u32>,
    maxnreg: Option<u32>,
    tmem_size: Option<u32>,
    #[serde(default)]
    constants: Value,
    #[serde(flatten)]
    options: PtxasOptions,
}

pub(super) fn parse(text: &[u8]) -> Option<SidecarKind> {
    // Python's `json.dumps` writes these bare, which JSON does not allow.
    let text = str::from_utf8(text).ok().filter(|text| text.contains("\"num_warps\""))?;
    let text = text.replace("Infinity", "1e308").replace("NaN", "null");
    let Metadata { num_warps, num_stages, maxnreg, shared, tmem_size, constants, options } =
        serde_json::from_str(&text).ok()?;
    let block = Dim3::new([num_warps.checked_mul(32)?, 1, 1])?;
    let ptxas_flags = options.flags();
    let options = TritonOptions {
        num_stages,
        maxnreg,
        lacks_maxnreg: !text.contains("\"maxnreg\""),
        tensor_memory_columns: tmem_size,
    };
    let constants = constants.as_object().into_iter().flatten().map(|(name, value)| {
        // Triton 2 numbers them.
        let prefix = if name.starts_with(|c: char| c.is_ascii_digit()) { "arg" } else { "" };
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{prefix}{name}={}", value.replace("1e+308", "inf").replace("1e308", "inf"))
    });
    Some(SidecarKind::Triton {
        launch: Launch::of_metadata(Some(block), Some(shared))?,
        options,
        constants: constants.collect(),
        ptxas_flags,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_gives_the_launch_whatever_its_constants() {
        let text = br#"{"num_warps": 8, "shared": 512, "constants": {"4": -Infinity, "E": NaN}}"#;
        let Some(SidecarKind::Triton { launch, constants, .. }) = parse(text) else { panic!() };
        assert_eq!((launch.threads(), launch.dynamic_shared_bytes()), (Some(256), 512));
        assert_eq!(constants, ["arg4=-inf", "E=null"]);
        assert!(parse(br#"{"shared": 1}"#).is_none());
    }
}
