//! What the library promises to other programs.

use std::io::ErrorKind;

use cubinspect::{Format, LaunchOptions, Output, Progress, Scanner, WriteOptions};

fn fixture(name: &str) -> String {
    format!("{}/../../fixtures/bin/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_finding_leads_to_its_kernel() {
    let scanner = Scanner::new().arch("9.0").kernel("hungry").block_size([512, 1, 1]);
    let report = scanner.scan([fixture("libzoo.so")]).unwrap();
    let finding = report.findings().next().unwrap();
    assert_eq!((finding.rule, finding.is_error), ("register-limit", true));
    let kernel = finding.kernel.unwrap();
    assert_eq!((kernel.name(), kernel.registers()), (Some("hungry"), Some(255)));
    assert_eq!(kernel.max_block_size(), Some(256));
    assert_eq!(kernel.occupancy().unwrap().blocks_per_sm, 0);
}

#[test]
fn an_incomplete_scan_is_an_error_that_keeps_what_was_read() {
    let error = Scanner::new().scan([fixture("zoo.o"), fixture("absent.o")]).unwrap_err();
    assert!(error.to_string().contains("absent.o"), "{error}");
    assert_eq!(error.partial_report().unwrap().kernels().len(), 27);
    assert!(Scanner::new().arch("hopper?").scan([fixture("zoo.o")]).is_err());
}

#[test]
fn a_virtual_architecture_lists_the_ptx_beside_a_cubin() {
    let report = Scanner::new().arch("compute_90").scan([fixture("zoo.o")]).unwrap();
    assert_eq!(report.kernels().len(), 14);
    assert!(report.kernels().all(|kernel| kernel.arch().as_deref() == Some("compute_90")));
}

#[test]
fn a_diff_and_a_baseline_name_what_got_worse() {
    let [old, new] =
        ["base", "stack"].map(|change| fixture(&format!("../cases/gate.{change}.fatbin")));
    let diff = Scanner::new().diff(&old, &new).unwrap();
    assert!(diff.causes().len() == 1 && diff.causes().all(|cause| cause.contains("800 → 880")));
    let report = Scanner::new().baseline(old).scan([new]).unwrap();
    assert_eq!(
        report.findings().map(|finding| finding.rule).collect::<Vec<_>>(),
        ["regression"; 2]
    );
}

fn written(result: &impl Output, format: Format) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    result.write(&mut bytes, format, &WriteOptions::default())?;
    Ok(String::from_utf8(bytes).unwrap())
}

#[test]
fn budgets_and_rule_levels_decide_a_check() {
    let scanner = Scanner::new().gpu("h100").kernel("hungry").budget("max-registers", "254");
    let errors = |scanner: Scanner| scanner.check([fixture("libzoo.so")]).unwrap().errors();
    assert_eq!(errors(scanner.clone()), 1);
    assert_eq!(errors(scanner.clone().budget("max-registers", "255")), 0);
    assert_eq!(errors(scanner.clone().block("512")), 2);
    assert_eq!(errors(scanner.block("512").warn("register-limit")), 1);
}

#[test]
fn a_wrong_option_is_an_error_that_names_it() {
    type Setter = fn(Scanner, &str) -> Scanner;
    let setters: [Setter; 8] = [
        Scanner::gpu,
        Scanner::target,
        Scanner::deny,
        Scanner::sort,
        Scanner::block,
        Scanner::assume_arch,
        |scanner, name| scanner.budget(name, "1"),
        |scanner, limit| scanner.budget("max-shared", limit),
    ];
    for set in setters {
        let scanner = set(Scanner::new().allow_incomplete(true), "nonsense");
        let error = scanner.size([fixture("zoo.o")]).unwrap_err();
        assert!(error.to_string().contains("nonsense"), "{error}");
    }
}

#[test]
fn every_question_fails_on_a_missing_input_unless_that_is_allowed() {
    let inputs = [fixture("libzoo.so"), fixture("absent.o")];
    let ask = |scanner: Scanner| {
        [
            scanner.show(&inputs),
            scanner.size(&inputs),
            scanner.coverage(&inputs),
            scanner.trend(&inputs),
            scanner.bounds(&inputs),
            scanner.launch(&inputs, &LaunchOptions::default()),
        ]
    };
    let scanner = Scanner::new().gpu("h100").kernel("hungry");
    for result in ask(scanner.clone()) {
        assert!(result.unwrap_err().to_string().contains("absent.o"));
    }
    for answer in ask(scanner.allow_incomplete(true)).map(Result::unwrap) {
        assert!(answer.failures()[0].contains("absent.o"));
        assert!(written(&answer, Format::Json).unwrap().contains(r#""complete": false"#));
        assert_eq!(written(&answer, Format::Text).unwrap(), answer.to_string());
        assert_eq!(written(&answer, Format::Sarif).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn a_format_is_refused_if_the_scan_did_too_little_for_it() {
    let scan = |scanner: Scanner| scanner.kernel("tiled").scan([fixture("zoo.o")]).unwrap();
    assert!(written(&scan(Scanner::new()), Format::Json).is_ok());
    assert!(written(&scan(Scanner::new()), Format::Html).is_err());
    assert!(written(&scan(Scanner::new().format(Format::Text)), Format::Json).is_err());
    assert!(written(&scan(Scanner::new().format(Format::Html)), Format::Html).is_ok());
}

#[test]
fn progress_reaches_its_total() {
    let progress = Progress::default();
    Scanner::new().progress(&progress).scan([fixture("zoo.o")]).unwrap();
    let (done, total) = progress.bytes();
    assert!(total > 0 && done == total, "{done} of {total}");
}

#[test]
fn a_cancelled_update_is_an_error_and_writes_no_baseline() {
    let baseline = format!("{}/cancelled.baseline", env!("CARGO_TARGET_TMPDIR"));
    let _ = std::fs::remove_file(&baseline);
    let progress = Progress::default();
    progress.cancel();
    let scanner = Scanner::new().progress(&progress).allow_incomplete(true).baseline(&baseline);
    let error = scanner.update_baseline([fixture("zoo.o")]).unwrap_err();
    assert_eq!(error.to_string(), "cancelled");
    assert!(!std::fs::exists(baseline).unwrap());
}
