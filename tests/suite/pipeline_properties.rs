//! Seeded properties of the whole pipeline, over every fixture.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use cubinspect::{Report, Scanner};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::harness::{
    Folder, Outcome, find, fixture, fixture_path, fixtures, flagged, items, log_block, tar,
};
use crate::names::log_of_every_form;
use crate::printed::{self, FORMATS};

/// Every kind of finding, and none that must have an answer.
const CONFIGS: [&str; 4] = [
    "",
    "targets = ['t4', 'a10', 'b200']\n[rules]\nmissing-target = 'warn'",
    "third-party = 'blur::*'\n[rules]\nlocal-memory = 'warn'\nlow-occupancy = 'warn'\nempty-kernel = 'warn'",
    "[[kernel]]\nblock-size = 512\nmax-registers = 32\nmax-code = 2000\nmin-occupancy = 0.6\nallow-unknown = true",
];

/// The fixtures whose check is incomplete under any configuration.
const INCOMPLETE: [&str; 4] = [
    "cases/lto.fatbin",
    "logs/err_not_about_resources.log",
    "logs/err_parameter_space.log",
    "logs/truncated_both_ends.log",
];

/// Logs with messages alone, in which the budget of the last configuration would match nothing.
const WITHOUT_KERNELS: [&str; 4] = [
    "logs/err_nvlink_constants_spack.log",
    "logs/err_regcount.log",
    "logs/err_register_allocation.log",
    "logs/xla_glog_warnings.log",
];

struct Case {
    name: String,
    path: PathBuf,
    folder: Folder,
    random: TestRng,
    scanner: Scanner,
    /// The document of its whole report.
    whole: Value,
}

fn document(report: &Report) -> Value {
    let mut text = Vec::new();
    report.write_json(&mut text).unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn inputs() -> Vec<String> {
    [fixtures("bin", ""), fixtures("cases", ""), fixtures("logs", ".log")].concat()
}

/// Each complete fixture, under a configuration that the seed picks.
fn cases(seed: u8) -> impl Iterator<Item = Case> {
    let mut seeds = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    inputs().into_iter().filter_map(move |name| {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seeds.random::<[u8; 32]>());
        let (folder, path) = (Folder::new(), fixture_path(&name));
        let configs = CONFIGS.len() - usize::from(WITHOUT_KERNELS.contains(&&*name));
        folder.write("cubinspect.toml", CONFIGS[random.random_range(0..configs)]);
        let scanner = Scanner::new().config(folder.path("cubinspect.toml"));
        let report = scanner.scan([&path]);
        if INCOMPLETE.contains(&&*name) {
            assert!(report.is_err(), "{name} is complete");
            return None;
        }
        let whole = document(&report.unwrap_or_else(|error| panic!("{name}: {error}")));
        Some(Case { name, path, folder, random, scanner, whole })
    })
}

impl Case {
    fn any_kernel(&mut self) -> Option<Value> {
        let kernels = items(&self.whole["kernels"]);
        let kernel = kernels.get(self.random.random_range(0..kernels.len().max(1)))?;
        (kernel["name"].is_string() && kernel["arch"].is_string()).then(|| kernel.clone())
    }
}

/// The findings that `is_kept`, without what depends on the numbering of modules.
fn verdicts(document: &Value, is_kept: impl Fn(&Value) -> bool) -> Vec<String> {
    let keys = ["rule", "severity", "kernel", "arch", "target", "message"];
    let kept = items(&document["findings"]).iter().filter(|finding| is_kept(finding));
    let mut all: Vec<_> =
        kept.map(|finding| keys.map(|key| finding[key].to_string()).join(" ")).collect();
    all.sort();
    all
}

#[test]
fn every_complete_input_passes_its_own_baseline() {
    let mut passed = 0;
    for mut case in cases(1) {
        let gate = case.scanner.clone().baseline(case.folder.path("base"));
        if gate.update_baseline([&case.path]).unwrap().findings().len() > 0 {
            // A build that failed is not recorded.
            assert!(!case.folder.path("base").exists(), "{}", case.name);
            continue;
        }
        let mut gates = vec![gate.clone(), case.scanner.clone().baseline(&case.path)];
        if let Some(kernel) = case.any_kernel() {
            gates.push(
                gate.clone()
                    .arch(kernel["arch"].as_str().unwrap())
                    .kernel(kernel["name"].as_str().unwrap()),
            );
        }
        for gate in gates {
            let report =
                gate.scan([&case.path]).unwrap_or_else(|error| panic!("{}: {error}", case.name));
            assert_eq!(verdicts(&document(&report), |_| true), [""; 0], "{}", case.name);
        }
        let recorded = case.folder.read("base");
        gate.update_baseline([&case.path]).unwrap();
        assert_eq!(case.folder.read("base"), recorded, "{}", case.name);
        passed += 1;
    }
    assert!(passed > 100, "{passed}");
}

#[test]
fn a_saved_report_checks_like_its_source_whole_or_in_shards() {
    for case in cases(2) {
        let save = |name: &str, scanner: Scanner| {
            case.folder.write(name, document(&scanner.scan([&case.path]).unwrap()).to_string());
        };
        save("whole/report.json", Scanner::new());
        let mut saved = vec!["whole"];
        let numbers = items(&case.whole["modules"]).iter().map(|module| {
            Some(module["arch"].as_str()?.trim_matches(|c: char| !c.is_ascii_digit()))
        });
        let has_kernels = |number: &&str| Scanner::new().arch(number).scan([&case.path]).is_ok();
        let numbers = numbers.collect::<Option<BTreeSet<_>>>().unwrap_or_default();
        if numbers.len() > 1 && numbers.iter().all(has_kernels) {
            numbers
                .iter()
                .for_each(|arch| save(&format!("shards/{arch}.json"), Scanner::new().arch(arch)));
            saved.push("shards");
        }
        for folder in saved {
            let again = case.scanner.scan([case.folder.path(folder)]);
            let again = document(&again.unwrap_or_else(|error| panic!("{}: {error}", case.name)));
            assert_eq!(
                verdicts(&again, |_| true),
                verdicts(&case.whole, |_| true),
                "{} {folder}",
                case.name
            );
            assert_eq!(
                again["summary"]["architectures"], case.whole["summary"]["architectures"],
                "{}",
                case.name
            );
        }
    }
}

#[test]
fn a_filter_never_changes_the_verdict_on_what_it_keeps() {
    for mut case in cases(3) {
        let Some(kernel) = case.any_kernel() else { continue };
        if case.name.starts_with("cases/gate.") {
            case.scanner = case.scanner.baseline(fixture_path("cases/gate.base.fatbin"));
            case.whole = document(&case.scanner.scan([&case.path]).unwrap());
        }
        let is_kept = |finding: &Value| {
            finding["kernel"] == kernel["name"]
                && (finding["arch"] == kernel["arch"] || finding["target"].is_string())
        };
        let [name, arch] = ["name", "arch"].map(|key| kernel[key].as_str().unwrap());
        for narrowed in [case.scanner.clone().kernel(name), case.scanner.clone().arch(arch)] {
            let report = narrowed.scan([&case.path]);
            let part =
                document(report.as_ref().unwrap_or_else(|error| error.partial_report().unwrap()));
            assert_eq!(
                verdicts(&part, is_kept),
                verdicts(&case.whole, is_kept),
                "{} {name} {arch}",
                case.name
            );
        }
    }
}

/// Every fixture that the command can read by itself. A thin archive needs its folder.
fn every_input() -> Vec<String> {
    let others = ["accesses", "advice", "code", "field", "profiles", "triton"];
    let mut names = others.map(|folder| fixtures(folder, "")).concat();
    let is_input = |name: &str| ![".cu", ".tsv", "thin.a"].iter().any(|end| name.ends_with(end));
    names.retain(|name| is_input(name) && fixture_path(name).is_file());
    [inputs(), names].concat()
}

/// Checks `bytes` as a file and through a pipe, and returns the one outcome that both must have.
#[cfg(unix)]
fn check_file_and_pipe(folder: &Folder, bytes: &[u8], format: &str, what: &str) -> Outcome {
    // Under the name that a pipe gets, even column widths and fingerprints are the same.
    let file = folder.write("<stdin>", bytes).run(&format!("check <stdin> -f {format}"));
    let pipe = folder.pipe(&format!("check - -f {format}"), |input| input.write_all(bytes));
    let difference = file.stdout.lines().zip(pipe.stdout.lines()).find(|(a, b)| a != b);
    assert!(file.stdout == pipe.stdout, "{format}: {difference:?}\n{what}");
    assert_eq!((file.code, &file.stderr), (pipe.code, &pipe.stderr), "{format}: {what}");
    file
}

/// Each fixture goes alone as JSON. Those that pass, and those that fail for the same reasons, then
/// go together in every format: no failure can hide another, and it takes far fewer processes.
#[cfg(unix)]
#[test]
fn a_pipe_gives_what_the_file_gives_and_the_format_never_changes_the_exit_code() {
    let (folder, mut random) = (Folder::new(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let mut groups = BTreeMap::<_, Vec<(String, Vec<u8>)>>::new();
    for name in every_input() {
        let (config, bytes) = (CONFIGS[random.random_range(0..CONFIGS.len())], fixture(&name));
        folder.write("cubinspect.toml", config);
        let outcome = check_file_and_pipe(&folder, &bytes, "json", &name);
        let report = outcome.json();
        let errors = items(&report["findings"]).iter().filter(|each| each["severity"] == "error");
        let rules: BTreeSet<_> = errors.map(|finding| finding["rule"].to_string()).collect();
        // Beside a binary, a profile or a file of another kind is no longer the whole input.
        let is_alone = outcome.code == Some(2) || report["profile"].is_object();
        let key = (config, outcome.code, rules, is_alone.then(|| name.clone()));
        groups.entry(key).or_default().push((name, bytes));
    }
    for ((config, code, ..), members) in groups {
        let members: Vec<_> = members.iter().map(|(name, bytes)| (&**name, &**bytes)).collect();
        let what = format!("{:?}", Vec::from_iter(members.iter().map(|(name, _)| name)));
        let bytes = if let [(_, only)] = members[..] { only.to_vec() } else { tar(&members) };
        folder.write("cubinspect.toml", config);
        for format in &FORMATS[1..] {
            assert_eq!(
                check_file_and_pipe(&folder, &bytes, format, &what).code,
                code,
                "{what} {format}"
            );
        }
    }
}

/// Display names depend on all the names of a build, so one build has those of every fixture.
#[test]
fn a_printed_name_selects_its_kernel() {
    let (folder, mut random) = (Folder::new(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let folders = "@bin @cases @logs @code @advice @accesses @profiles/solver.fatbin";
    let all = folder.write("log", log_of_every_form()).json(&format!("report log {folders}"));
    let symbols: BTreeSet<_> =
        items(&all["kernels"]).iter().filter_map(|kernel| kernel["name"].as_str()).collect();
    let block = |symbol: &&str| log_block(symbol, "sm_90", 0, "8 registers");
    folder.write("log", symbols.iter().map(block).collect::<String>());
    let run = |line: &str, patterns: &[String]| {
        let options = patterns.iter().map(|pattern| format!("--kernel={pattern}"));
        Outcome::of(folder.command(line).args(options).env("COLUMNS", "80"))
    };
    for format in FORMATS {
        // A seeded half of the kernels, so that names which select other kernels do not pass.
        let half = symbols.iter().filter(|_| random.random()).map(|&symbol| symbol.to_owned());
        let half: Vec<_> = half.collect();
        let has_list = FORMATS[..6].contains(&format);
        let command = if has_list { "report --per-kernel" } else { "check --max-registers 1" };
        let output = run(&format!("{command} log --all -f {format}"), &half).stdout;
        let mut names = printed::names(format, &output);
        assert!(names.len() >= half.len(), "{format}: {names:?}");
        names.sort_unstable();
        names.dedup();

        // A pattern, or a section with a budget, that matches nothing is exit 2.
        let selected =
            run(["report log -f json", "show log -f json"][usize::from(format == "text")], &names)
                .exits(0)
                .json();
        let sections = names.iter().map(|name| {
            format!("[[kernel]]\nname = {}\nmax-registers = 1\n", Value::from(&**name))
        });
        folder.write("budgets.toml", String::from_iter(sections));
        let checked = run("check log --config budgets.toml -f json", &[]).exits(1).json();
        let over_budget = flagged(&checked, "budget");
        for symbol in &half {
            find(&selected["kernels"], "name", &**symbol);
            assert!(over_budget.contains(&&**symbol), "{format}: {symbol}");
        }
    }
}

#[test]
fn a_value_is_the_same_in_every_format() {
    let (folder, line) = (Folder::new(), "report @bin @cases @logs --ptx --all --per-kernel -f");
    let printed = |format| folder.run(&format!("{line} {format}")).stdout;
    let report: Value = serde_json::from_str(&printed("json")).unwrap();
    let (rows, metrics) = (printed::csv_rows(&printed("csv")), printed("openmetrics"));
    let kernels = items(&report["kernels"]);
    assert!(rows.len() == kernels.len() && rows.len() > 500);

    let stack = |kernel: &Value| {
        kernel["stack_bytes"].as_f64().filter(|_| kernel["stack_understated"] == false)
    };
    for (kernel, row) in kernels.iter().zip(&rows) {
        for key in ["registers", "shared_bytes", "spill_store_bytes", "instructions", "code_bytes"]
        {
            assert_eq!(row[key].parse().ok(), kernel[key].as_f64(), "{key} of {kernel}");
        }
        assert_eq!(row["stack_bytes"].parse().ok(), stack(kernel), "{kernel}");
        assert_eq!(row["occupancy"].parse().ok(), kernel["occupancy"]["fraction"].as_f64());
    }
    for key in ["registers", "shared_bytes", "instructions", "code_bytes"] {
        let samples =
            metrics.lines().filter(|line| line.starts_with(&format!("cubinspect_kernel_{key}{{")));
        let samples: Vec<f64> =
            samples.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect();
        assert_eq!(
            samples,
            Vec::from_iter(kernels.iter().filter_map(|kernel| kernel[key].as_f64())),
            "{key}"
        );
    }

    // The page has its own order.
    let page = printed::page_columns(&printed("html"));
    let texts = [("id", "id"), ("name", "display_name"), ("artifact", "artifact")];
    let numbers =
        [("registers", "registers"), ("shared", "shared_bytes"), ("instructions", "instructions")];
    let on_page = |row: usize| {
        let number =
            |(key, _)| page[key][row][0].as_str().unwrap().replace(',', "").parse::<u64>().ok();
        (
            texts.map(|(key, _)| page[key][row][0].as_str()),
            numbers.map(number),
            page["code"][row][2].as_f64().map(|bytes| bytes as u64),
        )
    };
    let mut shown: Vec<_> = (0..page["id"].len()).map(on_page).collect();
    let mut expected: Vec<_> = kernels
        .iter()
        .map(|kernel| {
            (
                texts.map(|(_, key)| kernel[key].as_str()),
                numbers.map(|(_, key)| kernel[key].as_u64()),
                kernel["code_bytes"].as_u64(),
            )
        })
        .collect();
    shown.sort_unstable();
    expected.sort_unstable();
    assert_eq!(shown.len(), expected.len());
    shown.iter().zip(&expected).for_each(|(shown, expected)| assert_eq!(shown, expected));
}
