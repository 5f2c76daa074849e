use std::io::Read;

use anyhow::{Context, Result, bail};
use cubinspect::flags::LaunchFlags;
use cubinspect_analysis::calculator::calculate;
use cubinspect_gpu::{Demand, Gpu, Limits};
use cubinspect_model::units::{parse_bytes, parse_fraction};
use cubinspect_model::{Arch, Kernel};
use cubinspect_render::views;
use cubinspect_scan::{Options, scan_bytes};

use crate::messages::Exit;
use crate::output::Output;

const MAX_PASTED_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The `Used …` line of ptxas, old or new, or - to read it from standard input. Options win
    /// over its values
    #[arg(value_name = "LINE")]
    line: Vec<String>,

    /// The architecture: sm_90, 90 or 9.0
    #[arg(long)]
    arch: Option<Arch>,

    /// The GPU: h100 or rtx4090
    #[arg(long, conflicts_with = "arch")]
    gpu: Option<Gpu>,

    /// Registers per thread
    #[arg(long, value_name = "N", required_unless_present = "line")]
    registers: Option<u32>,

    /// Static shared memory per block: 4096 or 4KiB [default: 0]
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    shared: Option<u64>,

    /// Barriers per block [default: 1]
    #[arg(long, value_name = "N")]
    barriers: Option<u32>,

    /// The share of the SM's shared memory that is preferred over L1 cache: 50% [default: all]
    #[arg(long, value_name = "SHARE", value_parser = parse_fraction)]
    carveout: Option<f64>,

    #[command(flatten)]
    launch: LaunchFlags,

    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let asked = args.arch.or(args.gpu.as_ref().map(Gpu::arch));
    let pasted =
        if args.line.is_empty() { Kernel::default() } else { pasted(&args.line.join(" "), asked)? };
    let arch = asked
        .or(pasted.arch)
        .context("give the architecture with --arch, or the GPU with --gpu")?;
    let dynamic = args.launch.dynamic_shared.unwrap_or(0);
    let demand = Demand {
        registers: args
            .registers
            .or(pasted.registers)
            .context("give the registers with --registers")?,
        shared_bytes: args.shared.or(pasted.shared_bytes).unwrap_or(0).saturating_add(dynamic),
        barriers: args.barriers.or(pasted.barriers).unwrap_or(1),
        carveout: args.carveout.map(|share| (share * 100.0).round() as u8),
        ..Demand::default()
    };
    let limits = Limits::required(arch)?;
    let answer = calculate(limits, demand, dynamic, args.launch.block())?;
    args.output.print_page(&answer, &views::calculation(&answer))
}

/// The one kernel of some lines from a log.
fn pasted(line: &str, assume_arch: Option<Arch>) -> Result<Kernel> {
    let mut text = line.as_bytes().to_vec();
    if line == "-" {
        text.clear();
        std::io::stdin().take(MAX_PASTED_BYTES).read_to_end(&mut text)?;
    }
    let read = |text: &[u8]| {
        scan_bytes("the pasted text", text, &Options { assume_arch, ..Options::default() }).0
    };
    // People copy a line with what a log has before it, or without.
    let with = |lead: &str| read(&[lead.as_bytes(), text.trim_ascii(), b"\n"].concat());
    let mut facts = read(&[&text[..], b"\n"].concat());
    for lead in ["ptxas info : ", "Function pasted:\n"] {
        if facts.kernels.is_empty() {
            facts = with(lead);
        }
    }
    match (facts.kernels.len(), facts.caveats.unreadable.first()) {
        (0, _) => bail!("expected a line such as `Used 40 registers, 8192 bytes smem`"),
        (1, None) => Ok(facts.kernels[0].clone()),
        (1, Some(fault)) => bail!("{fault}"),
        (count, _) => {
            bail!("that is {count} kernels; `cubinspect report -` gives the occupancy of each")
        }
    }
}
