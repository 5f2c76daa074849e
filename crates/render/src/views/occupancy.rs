//! `occupancy`: the values, and the three curves.

use cubinspect_analysis::calculator::Calculation;
use cubinspect_gpu::Step;
use cubinspect_model::units::{counted, grouped, percent};
use cubinspect_model::{LaunchSource, Limiter};

use crate::Page;
use crate::page::Tone;

const CHART_WIDTH: u64 = 64;
const CHART_HEIGHT: u32 = 4;

pub fn calculation(answer: &Calculation) -> Page {
    let mut page = Page::default();
    let (fit, demand, threads) = (&answer.fit, &answer.demand, answer.block_size);
    let limiters = Limiter::join(&fit.limited_by);
    page.heading(match fit.blocks_per_sm {
        0 => Tone::Error.on(format!(
            "No block fits on {}: the launch would fail for its {limiters}",
            answer.arch
        )),
        blocks => Tone::Strong.on(format!(
            "{} occupancy on {}: {} per SM, {} of {} warps, limited by {limiters}",
            percent(fit.fraction),
            answer.arch,
            counted(blocks as usize, "block"),
            fit.warps_per_sm,
            answer.max_warps_per_sm
        )),
    });
    let chosen =
        if answer.block_size_source == LaunchSource::Best { " (the best size)" } else { "" };
    let shared = grouped(demand.shared_bytes);
    let gain = answer
        .gain
        .map(|gain| format!("{}, for {}", gain.describe(demand), percent(gain.fraction)));
    let best = answer.suggested_block_size.zip(answer.suggested_fraction);
    let items = [
        (
            "for:",
            Some(format!(
                "{threads} threads{chosen}, {} registers, {shared} bytes of shared memory, {}",
                answer.registers,
                counted(answer.barriers as usize, "barrier")
            )),
        ),
        (
            "headroom:",
            answer.headroom.map(|room| {
                format!(
                    "{} and {} bytes of shared memory before a block is lost",
                    counted(room.registers as usize, "register"),
                    grouped(room.shared_bytes)
                )
            }),
        ),
        (
            "to gain a block:",
            gain.or((fit.fraction < 1.0).then(|| "change the block size".to_owned())),
        ),
        (
            "best block size:",
            best.map(|(size, fraction)| format!("{size} threads, for {}", percent(fraction))),
        ),
        ("largest block:", Some(format!("{} threads", answer.max_block_size))),
    ];
    page.list(items.into_iter().filter_map(|(lead, text)| Some((Tone::Faint.on(lead), text?))));

    for (title, steps, here) in [
        ("By block size", &answer.curves.block_size, threads.into()),
        ("By registers per thread", &answer.curves.registers, answer.registers.into()),
        ("By shared memory per block", &answer.curves.shared_bytes, demand.shared_bytes),
    ] {
        page.heading(title);
        page.code("", chart(steps, here, answer.max_warps_per_sm));
    }

    let mut code = Vec::new();
    if let Some(cap) = answer.register_cap {
        code.push(format!(
            "__launch_bounds__({threads}, {})  // keeps these blocks: at most {cap} registers",
            fit.blocks_per_sm
        ));
    }
    if let Some(gain) = answer.gain.filter(|gain| gain.registers.is_some()) {
        code.push(format!(
            "__launch_bounds__({threads}, {})  // asks for more, and may spill",
            gain.blocks_per_sm
        ));
    }
    code.extend(
        answer.needs_opt_in.then(|| super::launch::opt_in("kernel", answer.dynamic_shared_bytes)),
    );
    if !code.is_empty() {
        page.heading("To paste");
        page.code("cuda", code.join("\n"));
    }
    page
}

/// Bars of occupancy from 0 to the last step, with a mark under the present value.
fn chart(steps: &[Step], here: u64, max_warps: u32) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let end = steps.last().map_or(1, |step| step.up_to);
    let marked = (here.clamp(1, end) * CHART_WIDTH).div_ceil(end) - 1;
    let eighths = |column: u64| {
        let value = if column == marked { here } else { (column + 1) * end / CHART_WIDTH };
        let warps =
            steps.iter().find(|step| step.up_to >= value).map_or(0, |step| step.warps_per_sm);
        (warps * CHART_HEIGHT * 8).div_ceil(max_warps)
    };
    let mut text = String::new();
    for row in (0..CHART_HEIGHT).rev() {
        let bars: String = (0..CHART_WIDTH)
            .map(|column| BARS[eighths(column).saturating_sub(row * 8).min(8) as usize])
            .collect();
        text += &format!("{:>3}% │{bars}\n", (row + 1) * 100 / CHART_HEIGHT);
    }
    let axis: String =
        (0..CHART_WIDTH).map(|column| if column == marked { '▲' } else { '─' }).collect();
    let half = CHART_WIDTH as usize / 2;
    text + &format!("     └{axis}\n     0{:>half$}{:>half$}", grouped(end / 2), grouped(end))
}
