//! Seeded properties of the parsers.

use std::io::{self, Read};

use cubinspect_lint::Config;
use cubinspect_model::{Arch, Dim3, Kernel, Name, Names};
use cubinspect_store::baseline::Baseline;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::harness::{fixture, log_block, ptx};

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

fn read_ptx(input: impl Read) -> cubinspect_ptx::Parsed {
    cubinspect_ptx::read(
        input,
        cubinspect_ptx::Options { names: &Names::default(), classify: true },
    )
}

fn log_kernels(text: &str) -> Vec<Kernel> {
    let log = cubinspect_ptxas::read(text.as_bytes(), &Names::default());
    log.units.into_iter().flat_map(|unit| unit.kernels).collect()
}

/// Text in a kernel's body, with the instructions that it holds.
const BODY_PARTS: &[(&str, u64)] = &[
    ("add.s32 %r1, %r2, 1;", 1),
    ("@!%p1 bra $L__BB0_2;", 1),
    ("$L__BB0_2:", 0),
    ("ld.shared::cta.v2.b32 {%r1, %r2}, [%r3+8];", 1),
    ("{ .reg .b32 t; mov.b32 t, 0; }", 1),
    ("call.uni (r),\n f,\n (a /* ; */, b);", 1),
    (".loc 1 31 5\n", 0),
    (".pragma \"nounroll; }\";", 0),
    ("// ret; }\n", 0),
    ("/* ret;\n { */", 0),
    ("ret; exit;", 2),
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ptx_counts_instructions_wherever_its_window_ends(
        parts in prop::collection::vec((select(BODY_PARTS), select(&[" ", "\n", "\r\n\t"][..])), 0..40),
        shift in 0..900usize,
        step in 500..5000usize,
    ) {
        let body: String = parts.iter().flat_map(|&((text, _), gap)| [text, gap]).collect();
        let padding = " ".repeat((256 << 10) - shift);
        let text = padding + &ptx("sm_90", &format!(".entry k() {{ {body} }}"));
        let parsed = read_ptx(Trickle(text.as_bytes(), step));
        prop_assert!(parsed.fault.is_none(), "{:?}", parsed.fault);
        let count = parts.iter().map(|((_, count), _)| count).sum();
        prop_assert_eq!(parsed.units[0].kernels[0].instructions, Some(count));
    }

    #[test]
    fn cut_ptx_never_gives_a_part_of_a_kernel(cut in any::<Index>()) {
        let text = fixture("bin/zoo.cu13.ptx");
        let whole = read_ptx(&text[..]).units.remove(0).kernels;
        for kernel in read_ptx(&text[..cut.index(text.len())]).units.iter().flat_map(|u| &u.kernels) {
            prop_assert!(whole.iter().any(|k| (&k.name, k.instructions) == (&kernel.name, kernel.instructions)));
        }
    }

    #[test]
    fn a_log_gives_back_its_values_under_any_prefix(
        metrics in prop::collection::vec((0..256u32, 0..50_000u64, 0..9000u64), 1..8),
        prefix in r"[-\[\]a-zA-Z0-9:.,|/ ]{0,30} ",
    ) {
        let block = |(at, &(registers, shared, stack)): (usize, &(u32, u64, u64))| {
            log_block(&format!("k{at}"), "sm_80", stack, &format!("{registers} registers, {shared} bytes smem"))
        };
        let log: String = metrics.iter().enumerate().map(block).collect();
        let log: String = log.lines().map(|line| format!("{prefix}{line}\n")).collect();
        let read = |k: &Kernel| Some((k.registers?, k.shared_bytes?, k.stack_bytes?));
        prop_assert_eq!(log_kernels(&log).iter().map(read).collect::<Option<Vec<_>>>(), Some(metrics));
    }

    #[test]
    fn no_interleaving_gives_a_kernel_the_values_of_another(
        turns in Just([0usize, 1, 2].repeat(8)).prop_shuffle(),
    ) {
        let block = |id: usize| log_block(&format!("k{id}"), "sm_80", id as u64, &format!("{id} registers"));
        let texts = [1, 3, 5].map(|id| block(id) + &block(id + 1));
        let mut jobs = texts.each_ref().map(|text| text.split_inclusive('\n'));
        let log: String = turns.iter().flat_map(|&job| jobs[job].next()).collect();
        let kernels = log_kernels(&log);
        prop_assert_eq!(kernels.len(), 6);
        for kernel in kernels {
            let id: u32 = kernel.display_name()[1..].parse().unwrap();
            prop_assert!(kernel.registers.is_none_or(|registers| registers == id), "{log}");
            prop_assert!(kernel.stack_bytes.is_none_or(|bytes| bytes == u64::from(id)), "{log}");
        }
    }

    #[test]
    fn a_changed_binary_yields_kernels_or_a_fault(
        name in select(&["zoo.lineinfo.sm_90.cubin", "rdc.cu13.sm_90.cubin", "zoo.lz4.fatbin", "libzoo.a"][..]),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..20),
    ) {
        let mut bytes = fixture(&format!("bin/{name}"));
        changes.iter().for_each(|(at, value)| *at.get_mut(&mut bytes) = *value);
        let options = cubinspect_scan::Options { instructions: true, ..Default::default() };
        let (report, _) = cubinspect_scan::scan_bytes(name, &bytes, &options);
        prop_assert!(!report.kernels.is_empty() || !report.caveats.is_complete());
    }

    #[test]
    fn a_baseline_is_written_as_it_was_read(
        name in r"[a-z][a-z<>:,| ]{0,20}[a-z>]",
        (registers, stack, stores) in any::<(u32, u64, i32)>(),
    ) {
        let line = format!("{name} | sm_90a | registers={registers} stack={stack} spills={stores}/0");
        let baseline: Baseline = format!("cubinspect-baseline 1\r\n{line}\r\n").parse().unwrap();
        prop_assert_eq!(baseline.to_string().lines().last().map(str::to_owned), Some(line));
    }

    #[test]
    fn a_wrong_configuration_names_a_line(text in r#"(\[\[kernel\]\]|\[rules\]|name|arch|=|"|\[|\]|9|é|\n| ){0,20}"#) {
        if let Err(error) = Config::parse("file", &text) {
            prop_assert!((1..=text.lines().count() + 1).contains(&error.line));
        }
    }

    #[test]
    fn what_parses_prints_as_something_that_parses_the_same(text in r"(sm_|compute_)?[0-9.x]{0,6}[af]?") {
        if let Ok(arch) = text.parse::<Arch>() {
            prop_assert_eq!(arch.to_string().parse(), Ok(arch));
        }
        if let Ok(shape) = text.parse::<Dim3>() {
            prop_assert_eq!(shape.to_string().parse(), Ok(shape));
        }
    }

    #[test]
    fn any_symbol_has_a_short_display_name(symbol in r"(_Z|__nv_static_)?[NEIL0-9a-z_<>()é$]{0,400}") {
        prop_assert!(Name::new(&symbol).display().len() <= 160);
    }
}
