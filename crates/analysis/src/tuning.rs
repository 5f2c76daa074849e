//! Which of several compilations of one kernel to recommend. `docs/advice.md` has the rule, and
//! the timings behind it.

use std::cmp::Reverse;

use cubinspect_model::{Arch, Artifact, Instruction, Kernel, LaunchSource, Name, UnitWork};
use serde::Serialize;

use crate::advice::caps::{self, CapStep, CapSyntax, ENOUGH_WARPS, NewCap};
use crate::advice::latency::exposed_latency;
use crate::advice::{Advice, SpillWeight, fewer_spills, fits_under};
use crate::{LaunchOccupancy, Row};

/// A block is worth this many bytes of new spills outside loops.
const FEW_SPILL_BYTES: u64 = 32;

/// One compilation.
#[derive(Debug)]
pub struct Trial {
    /// `None` for the kernel as it is, if no step is that.
    pub cap_step: Option<CapStep>,
    pub is_current: bool,
    pub kernel: Kernel,
    pub listing: Vec<Instruction>,
    /// Empty if its work is not known.
    pub units: Vec<UnitWork>,
}

/// What the trials have in common.
#[derive(Debug)]
pub struct Sweep<'a> {
    /// The kernel's PTX.
    pub source: Row<'a>,
    pub arch: Arch,
    pub threads: u32,
    pub syntax: Option<CapSyntax>,
    pub mismatch: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Tuning {
    pub name: Option<Name>,
    pub display_name: String,
    pub artifact: Artifact,
    pub arch: Arch,
    pub block_size: u32,
    /// Null if nothing says which block is launched, and a usual one is assumed.
    pub block_size_source: Option<LaunchSource>,
    /// The options that Triton built it with.
    pub triton: Option<String>,
    /// The release of the ptxas that was run.
    pub ptxas: String,
    /// The options of the original build that it was given.
    pub ptxas_options: Vec<String>,
    /// How the unchanged kernel differs from the input's own build. If it does, nothing is
    /// recommended.
    pub mismatch: Option<String>,
    /// From the most registers to the fewest.
    pub variants: Vec<Variant>,
    /// What to write for the recommended variant; null if that is the current one, or none.
    pub paste: Option<String>,
    #[serde(skip)]
    pub change: Option<(CapSyntax, CapStep)>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Variant {
    /// What to write in the source; null for a current variant that is none of the steps.
    pub setting: Option<String>,
    /// Null where nothing caps the registers.
    pub register_cap: Option<u32>,
    pub registers: Option<u32>,
    pub spill_store_bytes: Option<i64>,
    pub spill_load_bytes: Option<i64>,
    pub loop_spill_bytes: Option<u64>,
    pub blocks_per_sm: u32,
    pub current: bool,
    pub recommended: bool,
    /// It may beat the recommended one, for a reason that `notes` gives.
    pub worth_timing: bool,
}

/// A trial on its GPU.
struct Placed<'a> {
    trial: &'a Trial,
    launch_occupancy: LaunchOccupancy,
    blocks: u32,
    warps: u32,
    is_latency_bound: bool,
    /// The estimated time, at its occupancy.
    cycles: Option<f64>,
    weight: SpillWeight,
    spill_bytes: u64,
}

impl Tuning {
    /// `None` if no trial can launch.
    pub fn new(
        sweep: Sweep,
        trials: &[Trial],
        place: impl Fn(&Kernel) -> LaunchOccupancy,
    ) -> Option<Tuning> {
        let Sweep { source, arch, threads, syntax, mismatch } = sweep;
        let mut all: Vec<_> = trials.iter().map(|trial| Placed::new(trial, &place)).collect();
        all.sort_by_key(|each| Reverse(each.cap().unwrap_or(u32::MAX)));
        let current = all.iter().find(|each| each.trial.is_current)?;
        let best = Some(choose(&all, current)?).filter(|_| mismatch.is_none());
        let rival = best.and_then(|best| rival(&all, best));
        let variant = |each: &Placed| Variant {
            recommended: best.is_some_and(|best| std::ptr::eq(each, best)),
            worth_timing: rival.is_some_and(|(rival, _)| std::ptr::eq(each, rival)),
            ..each.variant(syntax)
        };
        let setting = |each: &Placed| syntax.zip(each.trial.cap_step);
        let change = best.filter(|best| !best.trial.is_current).and_then(setting);

        let unchanged = Row {
            kernel: &current.trial.kernel,
            launch_occupancy: &current.launch_occupancy,
            analysis: None,
            ..source
        };
        let mut notes = Vec::new();
        notes.extend(
            change.and_then(|(syntax, step)| NewCap::new(unchanged, syntax, step).warning()),
        );
        notes.extend(best.and_then(|best| why_no_better(&all, best, unchanged)));
        notes.extend(
            source.is_dynamic_shared_unknown().then(|| Advice::UnknownDynamicShared.to_string()),
        );
        if all.iter().any(|each| each.weight == SpillWeight::Unknown) {
            notes.push(
                "Spills that cannot be located count as spills in a loop. ptxas marks them from \
                 CUDA 12.6."
                    .to_owned(),
            );
        }
        notes.extend(rival.and_then(|(rival, why)| {
            setting(rival).map(|(syntax, step)| format!("Also time {}. {why}", syntax.spell(step)))
        }));
        Some(Tuning {
            name: source.kernel.symbol().cloned(),
            display_name: source.kernel.display_name().to_owned(),
            artifact: source.kernel.artifact.clone(),
            arch,
            block_size: threads,
            block_size_source: source.launch().block.map(|(_, source)| source),
            triton: caps::triton_options(source),
            ptxas: String::new(),
            ptxas_options: Vec::new(),
            mismatch,
            variants: all.iter().map(variant).collect(),
            paste: change.map(|(syntax, step)| syntax.spell(step)),
            change,
            notes,
        })
    }
}

/// Why `best` still spills, or why a variant with more blocks was passed over.
fn why_no_better(all: &[Placed], best: &Placed, unchanged: Row) -> Option<String> {
    if best.weight == SpillWeight::InLoops {
        return match all {
            [_] => fewer_spills(unchanged).map(|fix| fix.to_string()),
            _ => Some(
                "It spills in a loop under every cap tried: keep fewer values live.".to_owned(),
            ),
        };
    }
    if best.weight == SpillWeight::Loopless
        && all.iter().any(|each| each.spill_bytes < best.spill_bytes)
    {
        return Some(
            "A higher cap spills less, but is estimated to lose more in occupancy.".to_owned(),
        );
    }
    let has_more_blocks = |each: &Placed| {
        each.blocks > best.blocks && each.trial.kernel.loop_spill_bytes() == Some(0)
    };
    let why = match best.is_latency_bound {
        true => "those builds spill elsewhere, or make ptxas reorder the code, which can be slower",
        false => "more warps only hide latency, which is not known to limit this kernel",
    };
    all.iter()
        .any(has_more_blocks)
        .then(|| format!("More blocks fit with no spill in a loop, but {why}."))
}

impl<'a> Placed<'a> {
    fn new(trial: &'a Trial, place: impl Fn(&Kernel) -> LaunchOccupancy) -> Placed<'a> {
        let launch_occupancy = place(&trial.kernel);
        let fit = launch_occupancy.occupancy().ok();
        Placed {
            trial,
            blocks: fit.map_or(0, |fit| fit.blocks_per_sm),
            warps: fit.map_or(0, |fit| fit.warps_per_sm),
            is_latency_bound: fit.is_some_and(|fit| {
                !fit.upper_bound && exposed_latency(&trial.units, fit.fraction).is_some()
            }),
            cycles: fit
                .zip(trial.kernel.code.work.as_ref())
                .map(|(fit, work)| work.summary.cycles_at(fit.fraction)),
            weight: SpillWeight::of(&trial.kernel, &trial.kernel.code),
            spill_bytes: trial.kernel.stated_spills().map_or(0, |spills| spills.total()),
            launch_occupancy,
        }
    }

    fn cap(&self) -> Option<u32> {
        let own = self.trial.kernel.register_cap.filter(|&cap| cap < u8::MAX.into());
        self.trial.cap_step.map(|cap_step| cap_step.cap).or(own)
    }

    fn variant(&self, syntax: Option<CapSyntax>) -> Variant {
        let Trial { cap_step, is_current, kernel, .. } = self.trial;
        let spills = kernel.own_spills();
        Variant {
            setting: syntax.zip(*cap_step).map(|(syntax, cap_step)| syntax.spell(cap_step)),
            register_cap: self.cap(),
            registers: kernel.registers,
            spill_store_bytes: spills.map(|spills| spills.stores),
            spill_load_bytes: spills.map(|spills| spills.loads),
            loop_spill_bytes: kernel.loop_spill_bytes(),
            blocks_per_sm: self.blocks,
            current: *is_current,
            recommended: false,
            worth_timing: false,
        }
    }

    /// True if its spills cost less than a block gains.
    fn is_sound(&self, current: &Placed) -> bool {
        let tolerated = match current.weight {
            SpillWeight::OutsideLoops => current.spill_bytes.max(FEW_SPILL_BYTES),
            _ => FEW_SPILL_BYTES,
        };
        match self.weight {
            SpillWeight::None => true,
            SpillWeight::OutsideLoops => self.spill_bytes <= tolerated,
            SpillWeight::FewInLoops => {
                self.trial.is_current || current.weight == SpillWeight::InLoops
            }
            SpillWeight::Loopless | SpillWeight::InLoops | SpillWeight::Unknown => false,
        }
    }

    /// The global loads that an SM's warps have in flight in loops, between waits for them.
    fn loads_in_flight(&self) -> Option<f64> {
        Some(loads_per_wait(&self.trial.listing)? * f64::from(self.warps))
    }
}

fn choose<'a>(all: &'a [Placed<'a>], current: &Placed) -> Option<&'a Placed<'a>> {
    // Spills that no loop is known to hold may cost less than the blocks that would remove them.
    let may_be_cheap = matches!(current.weight, SpillWeight::Loopless | SpillWeight::Unknown);
    let is_slower = |each: &Placed| {
        may_be_cheap && each.blocks < current.blocks && each.cycles > current.cycles
    };
    let launching = || all.iter().filter(|each| each.blocks > 0 && !is_slower(each));
    let kernel = &current.trial.kernel;
    let is_free =
        |each: &Placed| each.cap().is_some_and(|cap| fits_under(kernel, &kernel.code, cap));
    // More warps only hide latency, and a cap that makes ptxas reorder the code adds to that.
    let useful_warps = |each: &Placed| each.warps.min(ENOUGH_WARPS);
    let pays = |each: &Placed| {
        each.trial.is_current
            || !current.is_sound(current)
            || current.is_latency_bound && is_free(each)
    };
    let candidates = launching().filter(|each| each.is_sound(current) && pays(each));
    let best = candidates.min_by_key(|each| {
        let is_change = !each.trial.is_current;
        (Reverse(useful_warps(each)), is_change, each.spill_bytes, each.blocks, each.cap())
    });
    best.or_else(|| {
        launching().min_by_key(|each| {
            let in_loops = each.trial.kernel.loop_spill_bytes();
            (in_loops, each.spill_bytes, Reverse(each.blocks), !each.trial.is_current)
        })
    })
}

/// A variant that may well beat `best`, though only a timing can tell, and why.
fn rival<'a>(all: &'a [Placed<'a>], best: &Placed) -> Option<(&'a Placed<'a>, &'static str)> {
    const BARELY_SPILLS: &str = "It gains a block for one or two values spilled in a loop.";
    const MORE_LOADS: &str = "It keeps twice as many loads in flight, which is faster if they \
        miss the cache, and can be slower if they hit it.";
    if best.warps < ENOUGH_WARPS {
        let next = all.iter().find(|each| each.blocks > best.blocks)?;
        return (best.is_latency_bound && next.weight == SpillWeight::FewInLoops)
            .then_some((next, BARELY_SPILLS));
    }
    // Left to itself, ptxas may save registers by waiting for each load before it starts the next.
    let roomy = all.iter().find(|each| each.cap().is_some() && each.warps >= ENOUGH_WARPS)?;
    let is_other = roomy.blocks < best.blocks && roomy.weight == SpillWeight::None;
    (best.cap().is_none()
        && is_other
        && roomy.loads_in_flight()? >= 2.0 * best.loads_in_flight()?)
    .then_some((roomy, MORE_LOADS))
}

/// A wait for one load is taken to end those before it too.
fn loads_per_wait(listing: &[Instruction]) -> Option<f64> {
    let (mut loads, mut waits, mut is_pending) = (0u32, 0u32, [false; 256]);
    for instruction in listing.iter().filter(|instruction| instruction.loop_depth > 0) {
        if instruction.reads.iter().any(|&register| is_pending[usize::from(register)]) {
            waits += 1;
            is_pending.fill(false);
        }
        let is_load = instruction.opcode == "LDG";
        loads += u32::from(is_load);
        for &register in &instruction.writes {
            is_pending[usize::from(register)] = is_load;
        }
    }
    (waits > 0).then(|| f64::from(loads) / f64::from(waits))
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Launch;
    use cubinspect_model::{Dim3, KernelId, Module, Spills, WorkUnit};

    use super::*;

    /// Each build is its registers, its spills and those in loops. The first is the current one.
    fn recommended(loops: u32, builds: &[[u32; 3]]) -> u32 {
        recommended_under(WorkUnit::Latency, 30, loops, builds)
    }

    fn recommended_under(bottleneck: WorkUnit, live: u32, loops: u32, builds: &[[u32; 3]]) -> u32 {
        let trial = |(index, &[registers, spills, in_loops]): (usize, &[u32; 3])| {
            let mut kernel = Kernel {
                arch: Some(Arch::sm(90)),
                registers: Some(registers),
                shared_bytes: Some(0),
                ..Kernel::default()
            };
            kernel.set_spills(Some(Spills { stores: spills.into(), loads: 0 }), None);
            kernel.code.loop_spill_bytes = Some(in_loops.into());
            kernel.code.peak_live_registers = Some(live);
            kernel.code.loop_count = Some(loops);
            let units =
                vec![UnitWork { unit: bottleneck, cycles: 1.0, share: 1.0, opcodes: Vec::new() }];
            let cap_step =
                CapStep { threads: 128, min_blocks: 1, cap: registers, blocks_per_sm: 0 };
            Trial {
                cap_step: Some(cap_step),
                is_current: index == 0,
                kernel,
                listing: Vec::new(),
                units,
            }
        };
        let trials: Vec<_> = builds.iter().enumerate().map(trial).collect();
        let given = Launch::new(Some(Dim3::linear(128)), None, LaunchSource::Flag);
        let place = |kernel: &Kernel| LaunchOccupancy::new(kernel, given, None);
        let (kernel, module) = (&trials[0].kernel, &Module::default());
        let source = Row {
            id: KernelId::at(0),
            kernel,
            module,
            launch_occupancy: &place(kernel),
            analysis: None,
            launches: None,
        };
        let syntax = CapSyntax::of(source);
        let sweep = Sweep { source, arch: Arch::sm(90), threads: 128, syntax, mismatch: None };
        let tuning = Tuning::new(sweep, &trials, place).unwrap();
        tuning.variants.iter().find(|variant| variant.recommended).unwrap().registers.unwrap()
    }

    #[test]
    fn more_warps_are_only_for_a_kernel_that_waits() {
        let builds = [[128, 0, 0], [64, 0, 0]];
        assert_eq!(recommended_under(WorkUnit::Latency, 30, 1, &builds), 64);
        assert_eq!(recommended_under(WorkUnit::Fma, 30, 1, &builds), 128);
    }

    #[test]
    fn the_most_blocks_win_among_builds_that_spill_in_no_loop() {
        assert_eq!(
            recommended(2, &[[128, 240, 120], [181, 0, 0], [168, 0, 0], [96, 500, 250]]),
            168
        );
        assert_eq!(recommended(1, &[[168, 0, 0], [128, 16, 0], [96, 144, 0]]), 128);
    }

    #[test]
    fn no_cap_below_the_live_registers_is_recommended() {
        let builds = [[128, 0, 0], [96, 0, 0], [64, 0, 0]];
        assert_eq!(recommended_under(WorkUnit::Latency, 90, 1, &builds), 96);
    }

    #[test]
    fn one_reloaded_value_is_kept_or_settled_for_but_not_taken_on() {
        assert_eq!(recommended(1, &[[96, 152, 116], [168, 0, 0], [128, 12, 8]]), 128);
        assert_eq!(recommended(1, &[[168, 0, 0], [128, 12, 8]]), 168);
    }

    #[test]
    fn without_a_loop_every_spill_counts() {
        assert_eq!(recommended(0, &[[128, 0, 0], [80, 0, 0], [72, 24, 0], [64, 276, 0]]), 80);
    }

    #[test]
    fn no_kernel_is_squeezed_past_enough_warps() {
        assert_eq!(recommended(1, &[[80, 0, 0], [64, 0, 0], [48, 0, 0]]), 64);
        assert_eq!(recommended(1, &[[56, 0, 0], [64, 0, 0], [48, 0, 0]]), 56);
    }

    #[test]
    fn if_all_spill_in_loops_the_least_wins() {
        assert_eq!(recommended(1, &[[128, 900, 800], [255, 90, 80], [168, 500, 400]]), 255);
    }
}
