//! The options that Triton passes to ptxas, as `make_cubin` of each release's NVIDIA backend has
//! them. A cubin records only some, and before CUDA 13 none.

use cubinspect_model::Text;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct PtxasOptions {
    triton_version: Option<String>,
    enable_fp_fusion: Option<bool>,
    ptx_options: Option<String>,
}

impl PtxasOptions {
    pub(super) fn flags(&self) -> Option<Text> {
        let version = self.triton_version.iter().flat_map(|version| version.split('.'));
        let version = version.map_while(|part| part.parse::<u32>().ok());
        let flags = [
            (self.enable_fp_fusion == Some(false)).then_some("--fmad=false"),
            version.ge([3, 7]).then_some("--regAllocOptLevel=2"),
            self.ptx_options.as_deref(),
        ];
        let flags = Vec::from_iter(flags.into_iter().flatten()).join(" ");
        (!flags.is_empty()).then(|| flags.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_follow_the_version_and_the_metadata() {
        let flags = |json| serde_json::from_str::<PtxasOptions>(json).unwrap().flags();
        assert_eq!(flags(r#"{"triton_version": "3.6.0", "enable_fp_fusion": true}"#), None);
        let all =
            r#"{"triton_version": "3.10.0+git", "enable_fp_fusion": false, "ptx_options": "-O2"}"#;
        assert_eq!(flags(all).as_deref(), Some("--fmad=false --regAllocOptLevel=2 -O2"));
    }
}
